//go:build linux

package rocm

import (
	"maps"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/codeobject"
)

// names holds what addresses in GPU code are called.
type names struct {
	// The job's own look-ups, by the symbol's handle and by the kernel's address. They are in the order
	// of the records, so they are right where ROCr's list may no longer be.
	symbols, kernels map[uint64]lookup
	resolved         map[uint64]*name
}

type lookup struct {
	name       string
	executable uint64
}

// A name is what a DefineAddress record says. One with no URI and no symbol says "unknown".
type name struct {
	uri, symbol        string
	inObject, inSymbol uint64
	executable         uint64
	definedIn          uint64
}

func newNames() names {
	return names{symbols: map[uint64]lookup{}, kernels: map[uint64]lookup{}, resolved: map[uint64]*name{}}
}

// put empties a table that is full.
func put[K comparable, V any](table map[K]V, key K, value V) {
	if len(table) >= maxRemembered {
		clear(table)
	}
	table[key] = value
}

func (n names) symbolFound(r record.Record) {
	if len(r.Tail()) > 0 {
		put(n.symbols, r.OrZero(record.SymbolHandle), lookup{strings.TrimSuffix(string(r.Tail()), ".kd"), r.OrZero(record.Executable)})
	}
}

func (n names) symbolInfo(r record.Record) (kernel lookup, isNew bool) {
	kernel, known := n.symbols[r.OrZero(record.SymbolHandle)]
	address := r.OrZero(record.SymbolValue)
	if !known || r.OrZero(record.SymbolAttribute) != record.SymbolKernelObject || n.kernels[address] == kernel {
		return lookup{}, false
	}
	put(n.kernels, address, kernel)
	delete(n.resolved, address)
	return kernel, true
}

// resolve names an address in an object, which is nil if it is not known.
func (n names) resolve(address uint64, object *codeobject.Object) *name {
	found := new(name)
	if object != nil {
		symbol, _ := object.Find(address)
		*found = name{
			uri: object.URI, symbol: symbol.Name, executable: object.Executable,
			inObject: address - object.Start, inSymbol: address - symbol.Address,
		}
	}
	if kernel, ok := n.kernels[address]; ok && kernel.name != found.symbol {
		*found = name{symbol: kernel.name, executable: kernel.executable}
	}
	put(n.resolved, address, found)
	return found
}

// forget drops the names of an executable's code, and those whose executable is not known.
func (n names) forget(executable uint64) {
	gone := func(_ uint64, l lookup) bool { return l.executable == executable }
	maps.DeleteFunc(n.symbols, gone)
	maps.DeleteFunc(n.kernels, gone)
	maps.DeleteFunc(n.resolved, func(_ uint64, n *name) bool { return n.executable == executable || n.executable == 0 })
}

func (n names) forgetUnknown() {
	maps.DeleteFunc(n.resolved, func(_ uint64, n *name) bool { return n.symbol == "" })
}

func (n *name) fields(address uint64) record.Fields {
	fields := record.Fields{record.AddressValue: address, record.AddressInFile: n.inObject}
	if n.symbol != "" {
		fields[record.AddressInSymbol] = n.inSymbol
		if n.inSymbol == 0 {
			fields[record.AddressFlags] = record.AddressStartsSymbol
		}
	}
	return fields
}
