package job

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// An Address is what the recorder found out about an address or a handle.
type Address struct {
	file, symbol string
	inFile       uint64
	flags        uint64
	// InSymbol is the offset from the start of a GPU's function.
	InSymbol event.Optional[uint64]
	// name and stack are worked out when they are first asked for.
	name  string
	stack []string
}

// DefineAddress takes a record.DefineAddress.
func (p *Process) DefineAddress(r record.Record) {
	file, symbol, _ := bytes.Cut(r.Tail(), []byte{0})
	value, inFile, flags := r.OrZero(record.AddressValue), r.OrZero(record.AddressInFile), r.OrZero(record.AddressFlags)
	if a := p.addresses[value]; a == nil || a.file != string(file) || a.symbol != string(symbol) || a.inFile != inFile || a.flags != flags {
		a = &Address{file: string(file), symbol: string(symbol), inFile: inFile, flags: flags}
		a.InSymbol.Value, a.InSymbol.OK = r.Get(record.AddressInSymbol)
		p.addresses[value] = a
	}
}

// Address returns what is known of the address in a field, or nil.
func (p *Process) Address(h Hit, f record.Field) *Address { return p.AddressAt(h.OrZero(f)) }

// AddressAt returns what is known of an address, or nil.
func (p *Process) AddressAt(address uint64) *Address {
	if a := p.addresses[address]; a != nil && (a.file != "" || a.symbol != "") {
		return a
	}
	return nil
}

// IsSymbol reports whether the address is a named function's own.
func (a *Address) IsSymbol() bool {
	return a != nil && a.symbol != "" && a.flags&record.AddressStartsSymbol != 0
}

// LookedUp reports whether the address is a handle that the job was seen to look up.
func (a *Address) LookedUp() bool { return a != nil && a.flags&record.AddressLookedUp != 0 }

// InNCCL reports whether the address is in NCCL's code. Where NCCL is linked into another file,
// only its symbols tell it from the rest.
func (a *Address) InNCCL() bool {
	return a != nil && a.flags&record.AddressInNCCL != 0 && (a.symbol == "" || strings.Contains(a.symbol, "nccl"))
}

// Name returns the demangled name of the function that holds the address, or file+offset.
func (a *Address) Name() string {
	switch {
	case a.name != "":
	case a.symbol == "":
		a.name = a.Place()
	default:
		a.name = Demangle(kernelOfStub(a.symbol))
	}
	return a.name
}

// Demangle returns a symbol as its source has it.
func Demangle(symbol string) string {
	// A few bytes of substitutions can stand for gigabytes of name.
	const maxLengthLog2 = 14
	// The demangler recurses once for each level of a type, and a stack overflow cannot be recovered from.
	if len(symbol) > 1<<maxLengthLog2 {
		return symbol
	}
	return demangle.Filter(symbol, demangle.MaxLength(maxLengthLog2))
}

// File returns the name of the file that holds the address, or the URI of its code object.
func (a *Address) File() string { return a.file }

// Place returns file+offset.
func (a *Address) Place() string { return fmt.Sprintf("%s+%#x", a.file, a.inFile) }

// kernelOfStub returns the kernel's own mangled name, where a symbol is that of the function from
// which nvcc launches it: _Z25__device_stub__Z6kernelPfPf launches _Z6kernelPf.
func kernelOfStub(symbol string) string {
	const marker = "__device_stub_"
	before, _, found := strings.Cut(symbol, marker+"_Z")
	var length int
	if _, err := fmt.Sscanf(strings.TrimLeft(before, "_ZL"), "%d", &length); !found || err != nil ||
		length < len(marker) || length > len(symbol)-len(before) {
		return symbol
	}
	return symbol[len(before)+len(marker) : len(before)+length]
}
