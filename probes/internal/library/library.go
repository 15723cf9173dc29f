// Package library recognises the GPU libraries in a file by their symbols, and says exactly where
// their probes go.
package library

import (
	"fmt"
	"os"
	"sync"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/machine"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// A Library is one table's functions in one file.
type Library struct {
	Table *probe.Table
	// Detail, Notes, MayForward, Version and Variables are those of the probe.Build.
	Detail     string
	Notes      []record.NoteInfo
	MayForward bool
	Version    int
	Variables  map[string]uint64
	Probes     []Probe
}

// A Probe is a call and its place.
type Probe struct {
	probe.Call
	Site machine.Site
	// Start is the function's offset in the file.
	Start uint64
	// Prologue holds the function's bytes up to the end of the breakpoint.
	Prologue []byte
	// Pointer is what the call's Via found, or nil.
	Pointer *machine.Pointer
	// Exits, if set, are the offsets in the file at which the function is about to return. Return is sent
	// from there, with no Result, and the job's stack is left alone.
	Exits []uint64
}

// Offset returns the place of the breakpoint in the file.
func (p Probe) Offset() uint64 { return p.Start + uint64(p.Site.Offset) }

// NewProbe places a call's probe in a function.
func NewProbe(file *elffile.File, function elffile.Function, call probe.Call) (Probe, error) {
	code, err := file.Code(function)
	if err != nil {
		return Probe{}, fmt.Errorf("%s: %w", call.Symbol, err)
	}
	start, _ := file.Offset(function.Address)
	site := machine.Place(code, call.Return != nil)
	prologue := append([]byte(nil), code[:min(len(code), site.Offset+len(machine.Breakpoint))]...)
	return Probe{Call: call, Site: site, Start: start, Prologue: prologue}, nil
}

var soughtNames = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, table := range Tables {
		for _, call := range table.Calls {
			names[call.Symbol] = true
		}
		for _, name := range table.AlsoNeeds {
			names[name] = true
		}
	}
	return names
})

// Recognise returns the libraries that are linked into a file.
func Recognise(osFile *os.File) ([]*Library, error) {
	file, err := elffile.New(osFile)
	if err != nil {
		return nil, err
	}
	functions, err := file.Find(soughtNames())
	if err != nil {
		return nil, err
	}
	var libraries []*Library
	for _, table := range Tables {
		if !table.ByVariables && !definesAny(functions, table) {
			continue
		}
		library, err := place(file, functions, table)
		if err != nil {
			return nil, err
		}
		if len(library.Probes)+len(library.Variables) > 0 {
			libraries = append(libraries, library)
		}
	}
	return libraries, nil
}

func definesAny(functions elffile.Functions, table *probe.Table) bool {
	for _, call := range table.Calls {
		if len(functions[call.Symbol]) > 0 {
			return true
		}
	}
	return false
}

func place(file *elffile.File, functions elffile.Functions, table *probe.Table) (*Library, error) {
	build := probe.Build{Calls: table.Calls}
	if table.Inspect != nil {
		build = table.Inspect(file, functions)
	}
	library := &Library{
		Table: table, Detail: build.Detail, Notes: build.Notes, MayForward: build.MayForward,
		Version: build.Version, Variables: build.Variables,
	}
	// Names that share an address are one function, and a call to it counts once.
	placed := map[uint64]bool{}
	for _, call := range build.Calls {
		if len(functions[call.NotBeside]) > 0 {
			continue
		}
		for _, function := range functions[call.Symbol] {
			if placed[function.Address] {
				continue
			}
			placed[function.Address] = true
			p, err := NewProbe(file, function, call)
			if err != nil {
				return nil, err
			}
			if call.Via != nil {
				p.Pointer = findPointer(file, function, call.Via)
			}
			library.Probes = append(library.Probes, p)
		}
	}
	return library, nil
}

func findPointer(file *elffile.File, function elffile.Function, via *probe.Indirection) *machine.Pointer {
	code, _ := file.Code(function) // NewProbe has read it
	if pointer, ok := via.Find(code); ok {
		return &pointer
	}
	return nil
}
