package nccl

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/machine"
)

// From ROCm 6.3 each of RCCL's exported functions only jumps through rcclApiFuncTable, to which
// entries are only ever appended. The implementations are local symbols.
var implementations = map[string]struct {
	symbol string
	entry  int
}{
	getVersion: {"_Z19ncclGetVersion_implPi", 15},
	getRanks:   {"_Z18ncclCommCount_implP8ncclCommPi", 27},
	getDevice:  {"_Z21ncclCommCuDevice_implP8ncclCommPi", 28},
	getRank:    {"_Z21ncclCommUserRank_implP8ncclCommPi", 29},
}

const (
	minTableEntries = 37
	// A function without a symbol has no size. This is more than an accessor takes, or filling the table.
	unknownSize = 2048
)

func implementationSymbols() (symbols []string) {
	for _, implementation := range implementations {
		symbols = append(symbols, implementation.symbol)
	}
	return symbols
}

// behindStubs returns the exports with each accessor replaced by its implementation, if it has one.
func (e exports) behindStubs() exports {
	behind := exports{e.file, maps.Clone(e.functions)}
	table := e.functionTable()
	for name, implementation := range implementations {
		if named := e.functions[implementation.symbol]; len(named) > 0 {
			behind.functions[name] = named
		} else if table != nil {
			behind.functions[name] = []elffile.Function{upToNext(table[implementation.entry], table)}
		}
	}
	return behind
}

// functionTable returns the addresses in the table, or nil. They are not in the file's data: the first
// call of any stub fills them in, through one or two more functions.
func (e exports) functionTable() []uint64 {
	const depth, maxSearched = 2, 64
	functions := e.functions[getRank]
	for range depth + 1 {
		var callees []elffile.Function
		for _, function := range functions[:min(len(functions), maxSearched)] {
			code, _ := e.file.Code(function) // code that cannot be read fills no table
			if table := tableFilledBy(code, function.Address); table != nil {
				return table
			}
			for _, distance := range machine.Callees(code) {
				callees = append(callees, elffile.Function{Address: function.Address + uint64(distance), Size: unknownSize})
			}
		}
		functions = callees
	}
	return nil
}

func tableFilledBy(code []byte, start uint64) []uint64 {
	stored := machine.StoredAddresses(code)
	var table []uint64
	for _, place := range slices.Sorted(maps.Keys(stored)) {
		if _, follows := stored[place-8]; !follows {
			if len(table) >= minTableEntries {
				break
			}
			table = nil
		}
		table = append(table, start+uint64(stored[place]))
	}
	if len(table) < minTableEntries {
		return nil
	}
	return table
}

// upToNext returns the function at an address, which ends no later than the next one starts.
func upToNext(address uint64, others []uint64) elffile.Function {
	function := elffile.Function{Address: address, Size: unknownSize}
	for _, other := range others {
		if other > address {
			function.Size = min(function.Size, other-address)
		}
	}
	return function
}
