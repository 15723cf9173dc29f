// Package codeobject lists the files of GPU code that ROCr has loaded in a live process, and names
// the addresses in them.
//
// The process goes on running and its memory may be corrupt, so every read is bounded, and what
// changed while it was being read is dropped.
package codeobject

import (
	"cmp"
	"io"
	"slices"
	"sort"
)

// maxTableBytes bounds the symbol tables that are read for the objects loaded at any one time.
const maxTableBytes = 1 << 30

// A Table follows the code objects of one process. It is not safe for concurrent use.
type Table struct {
	memory     memory
	rDebug     uint64
	openMapped func(path string) (io.ReaderAt, bool)

	// listed is in the link map's order.
	listed    []*Object
	byAddress []*Object
	// allowance is what is left of maxTableBytes.
	allowance uint64
}

// NewTable returns an empty Table. It takes the process's memory, the address of its
// _amdgpu_r_debug, and optionally a way to open a file that it has mapped. The Table does not keep
// or close such a file.
func NewTable(process io.ReaderAt, rDebug uint64, openMapped func(path string) (io.ReaderAt, bool)) *Table {
	return &Table{memory: memory{process}, rDebug: rDebug, openMapped: openMapped, allowance: maxTableBytes}
}

// Refresh reads the link map again, and returns what has come and gone, each in the order of
// loading. It reads the symbols of new objects at once, so they outlast the process. An object that
// was loaded and unloaded between two calls is never seen. After an error the Table is as it was.
func (t *Table) Refresh() (loaded, unloaded []*Object, err error) {
	entries, err := t.settledEntries()
	if err != nil {
		return nil, nil, err
	}
	present := make(map[entry]*Object, len(entries))
	for _, e := range entries {
		present[e] = nil
	}
	for _, o := range t.listed {
		if _, listed := present[o.entry]; listed && t.holdsSameCode(o) {
			present[o.entry] = o
		} else {
			unloaded = append(unloaded, o)
			t.allowance += o.tableBytes
		}
	}
	t.listed = make([]*Object, 0, len(entries))
	for _, e := range entries {
		o := present[e]
		if o == nil {
			if o = t.readObject(e); o == nil {
				continue
			}
			loaded = append(loaded, o)
			t.allowance -= o.tableBytes
		}
		t.listed = append(t.listed, o)
	}
	if len(loaded)+len(unloaded) > 0 {
		t.byAddress = slices.DeleteFunc(slices.Clone(t.listed), func(o *Object) bool { return o.Size == 0 })
		slices.SortFunc(t.byAddress, func(a, b *Object) int { return cmp.Compare(a.Start, b.Start) })
	}
	return loaded, unloaded, nil
}

// Find returns the object that held an address at the last Refresh, and the symbol that holds it.
// The Symbol is zero if none does.
func (t *Table) Find(address uint64) (*Object, Symbol, bool) {
	i := sort.Search(len(t.byAddress), func(i int) bool { return t.byAddress[i].Start > address }) - 1
	if i < 0 || address-t.byAddress[i].Start >= t.byAddress[i].Size {
		return nil, Symbol{}, false
	}
	symbol, _ := t.byAddress[i].Find(address)
	return t.byAddress[i], symbol, true
}
