//go:build linux

package survey

import (
	"bytes"
	"slices"

	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// An Awaited probe has no place yet, because the pointer that it follows is null.
type Awaited struct {
	probe library.Probe
	// variable is the address of the Pointer's global.
	variable uint64
}

// Arrived reports whether the pointer has been set. It costs the job nothing.
func (a Awaited) Arrived(addresses *space.Space) bool {
	_, function := a.read(addresses)
	return function != 0
}

// read returns the function's address, and that of the last struct on the way to it.
func (a Awaited) read(addresses *space.Space) (table, function uint64) {
	function = addresses.Word(a.variable)
	for _, member := range a.probe.Pointer.Members {
		if table = function; table == 0 {
			return 0, 0
		}
		function = addresses.Word(table + uint64(member))
	}
	return table, function
}

// follow places a probe on the function that it leads to.
func (pl *placer) follow(p library.Probe) {
	loaded, err := pl.load()
	if err != nil || p.Pointer == nil {
		pl.fallBack(p)
		return
	}
	own, _ := loaded.Address(p.Start)
	awaited := Awaited{probe: p, variable: loaded.Bias + own + uint64(p.Pointer.Global)}
	table, function := awaited.read(pl.addresses)
	if function == 0 {
		pl.Awaited = append(pl.Awaited, awaited)
		pl.note(p.Via.Unset)
		return
	}
	if p.Via.Stub && !pl.isOwn(function) {
		function = pl.unhooked(loaded, table, p.Pointer.Members)
	}
	module, release, ok := pl.addresses.ModuleAt(function)
	if !ok {
		pl.fallBack(p)
		return
	}
	pl.releases = append(pl.releases, release)
	if followed, err := placeAt(module, function, p); err == nil {
		pl.add(module, followed)
	} else {
		pl.fallBack(p)
	}
}

func placeAt(module space.Module, address uint64, p library.Probe) (library.Probe, error) {
	loaded, err := module.Load()
	if err != nil {
		return library.Probe{}, err
	}
	function, _ := loaded.FunctionAt(module.Mapping.OffsetOf(address)) // NewProbe refuses what is not code
	return library.NewProbe(loaded.File, function, p.Call)
}

func (pl *placer) fallBack(p library.Probe) {
	if p.Via.Stub {
		pl.add(pl.target.Module, p)
	} else {
		pl.note(p.Via.Unfound)
	}
}

func (pl *placer) isOwn(address uint64) bool {
	code := pl.target.Module.Mapping
	return code.Start <= address && address < code.End
}

// unhooked returns the library's own function for an entry that a tool has replaced, or 0. ROCr keeps
// a second table that no tool is given, and both start with the same version and size.
func (pl *placer) unhooked(loaded space.Loaded, table uint64, members []int) uint64 {
	const headerSize, maxVariables = 16, 16 << 20
	header := make([]byte, headerSize)
	if _, err := pl.addresses.ReadAt(header, int64(table)); err != nil || len(members) != 1 || slices.Max(header) == 0 {
		return 0
	}
	for _, segment := range loaded.Variables() {
		if pl.variables[segment] == nil {
			data := make([]byte, min(segment[1]-segment[0], maxVariables))
			n, _ := pl.addresses.ReadAt(data, int64(segment[0])) // what could be read is searched
			pl.variables[segment] = data[:n]
		}
		data := pl.variables[segment]
		for at := 0; ; at += headerSize {
			next := bytes.Index(data[at:], header)
			if next < 0 {
				break
			}
			at += next
			if function := pl.addresses.Word(segment[0] + uint64(at+members[0])); pl.isOwn(function) {
				return function
			}
		}
	}
	return 0
}
