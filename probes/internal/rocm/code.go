//go:build linux

package rocm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/codeobject"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
	// maxRemembered bounds each table. PyTorch has some tens of thousands of kernels for each GPU, and
	// launches hundreds.
	maxRemembered = 1 << 16
	// searchInterval bounds how often an address that is in no object has the list read again.
	searchInterval = 100 * time.Millisecond
)

// code follows a process's GPU code. The recorder is some milliseconds behind the job, so ROCr's list
// may already lack what a record refers to, or have other code at its address.
type code struct {
	// tables has one for each copy of ROCr.
	tables         []*codeobject.Table
	readUnloadedAt func() (int64, bool)
	// The tables are as they were at refreshed. Nothing began to be unloaded between unloadedAt and then.
	refreshed, unloadedAt int64
	// changed is the time of the latest record that may have changed the list.
	changed int64
	// searched is when an address that was in no object last had the lists read.
	searched int64
	// failure is why the last reading failed, if it did.
	failure error

	// found holds when each object was first seen, until the record of its unload.
	found map[*codeobject.Object]int64
	// unplaced holds the executables whose objects were not seen in time.
	unplaced map[uint64]bool
	names    names
}

func newCode(readUnloadedAt func() (int64, bool)) *code {
	return &code{
		readUnloadedAt: readUnloadedAt,
		found:          map[*codeobject.Object]int64{}, unplaced: map[uint64]bool{}, names: newNames(),
	}
}

// add takes the list of a copy of ROCr, which may be nil, and returns the objects that it has already.
func (c *code) add(table *codeobject.Table) []*codeobject.Object {
	if table == nil {
		return nil
	}
	c.tables = append(c.tables, table)
	return c.read(table)
}

func (c *code) objects(keep func(*codeobject.Object) bool) (kept []*codeobject.Object) {
	for object := range c.found {
		if keep(object) {
			kept = append(kept, object)
		}
	}
	slices.SortFunc(kept, func(a, b *codeobject.Object) int { return cmp.Compare(a.Start, b.Start) })
	return kept
}

func (c *code) refresh() {
	c.refreshed, c.failure = kernel.Now(), nil
	for _, table := range c.tables {
		c.read(table)
	}
}

// read brings one table up to date, and returns the objects that are new.
func (c *code) read(table *codeobject.Table) []*codeobject.Object {
	loaded, unloaded, err := table.Refresh()
	if err != nil {
		c.failure = err
		return nil // a process that has ended keeps its last code
	}
	unloadedAt, ok := c.readUnloadedAt()
	if c.unloadedAt = unloadedAt; !ok {
		c.unloadedAt = math.MaxInt64
	}
	now := kernel.Now()
	for _, object := range loaded {
		c.found[object] = now
	}
	if len(c.found) > maxRemembered { // the records of unloads are not coming
		for _, object := range unloaded {
			delete(c.found, object)
		}
	}
	return loaded
}

func (c *code) listedAt(address uint64) *codeobject.Object {
	for _, table := range c.tables {
		if object, _, listed := table.Find(address); listed {
			return object
		}
	}
	return nil
}

func (c *code) catchUp() {
	if c.refreshed < c.changed {
		c.refresh()
	}
}

// existedAt reports whether no other object can have had an object's address or handle at a time.
func (c *code) existedAt(object *codeobject.Object, time int64) bool {
	found, known := c.found[object]
	return known && (found < time || c.unloadedAt < time)
}

// objectAt returns the object that held an address at a time, or nil.
func (c *code) objectAt(address uint64, at int64) *codeobject.Object {
	c.catchUp()
	object := c.listedAt(address)
	if object == nil && c.refreshed < at && at-c.searched > int64(searchInterval) {
		c.searched = at
		c.refresh()
		object = c.listedAt(address)
	}
	if object != nil && c.existedAt(object, at) {
		return object
	}
	if c.unloadedAt < at {
		return nil
	}
	// It may have been unloaded since.
	if held := c.objects(func(o *codeobject.Object) bool { return address-o.Start < o.Size && c.found[o] < at }); len(held) == 1 {
		return held[0]
	}
	return nil
}

// follow takes a record about an executable or its symbols.
func (c *code) follow(r record.Record, out recorder.Margin) {
	executable := r.OrZero(record.Executable)
	switch r.Kind() {
	case record.Frozen:
		c.changed = r.Time()
		c.names.forgetUnknown()
		c.frozen(executable, r.Time(), out)
	case record.Destroying:
		c.changed = r.Time()
		c.names.forget(executable)
	case record.Destroyed:
		c.changed = r.Time()
		c.destroyed(executable, r.Time(), out)
	case record.SymbolFound:
		c.names.symbolFound(r)
	case record.SymbolInfo:
		if kernel, isNew := c.names.symbolInfo(r); isNew && c.unplaced[kernel.executable] {
			out.Write(record.KernelSymbol, record.Fields{record.CodeAddress: r.OrZero(record.SymbolValue)}, []byte(kernel.name))
		}
	}
}

// doubt says that records up to this time were lost, and an unload may have been among them.
func (c *code) doubt(time int64) {
	c.changed, c.names = time, newNames()
}

func (c *code) frozen(executable uint64, time int64, out recorder.Margin) {
	c.catchUp()
	objects := c.objects(func(o *codeobject.Object) bool { return o.Executable == executable && c.existedAt(o, time) })
	for _, object := range objects {
		out.Write(record.CodeObject, describe(object, record.CodeLoaded), []byte(object.URI))
		for _, kernel := range object.Kernels() {
			out.MakeRoom()
			out.Write(record.KernelSymbol, record.Fields{record.CodeAddress: kernel.Address}, []byte(kernel.Name))
		}
	}
	if len(objects) == 0 {
		put(c.unplaced, executable, true)
		out.Write(record.CodeObject, record.Fields{record.CodeChange: record.CodeLoaded}, nil)
	}
}

func (c *code) destroyed(executable uint64, time int64, out recorder.Margin) {
	delete(c.unplaced, executable)
	objects := c.objects(func(o *codeobject.Object) bool { return o.Executable == executable && c.found[o] < time })
	for _, object := range objects {
		delete(c.found, object)
		out.Write(record.CodeObject, describe(object, record.CodeUnloaded), []byte(object.URI))
	}
	if len(objects) == 0 {
		out.Write(record.CodeObject, record.Fields{record.CodeChange: record.CodeUnloaded}, nil)
	}
}

func describe(object *codeobject.Object, change uint64) record.Fields {
	fields := record.Fields{record.CodeChange: change, record.CodeAddress: object.Start}
	if object.Size != 0 {
		fields[record.CodeBytes] = object.Size
	}
	return fields
}

// define names an address in GPU code, as it was at a time, unless the segment has its name.
func (c *code) define(address uint64, time int64, out recorder.Margin) {
	if address == 0 {
		return
	}
	n := c.names.resolved[address]
	if n == nil || n.symbol == "" && n.definedIn != out.Segment() {
		object := c.objectAt(address, time)
		if n = c.names.resolve(address, object); n.symbol == "" {
			c.explain(object, out)
		}
	}
	if n.definedIn != out.Segment() {
		n.definedIn = out.Segment()
		out.Write(record.DefineAddress, n.fields(address), []byte(n.uri+"\x00"+n.symbol))
	}
}

// explain says why an address has no name, if that is because something could not be read.
func (c *code) explain(object *codeobject.Object, out recorder.Margin) {
	cause := c.failure
	if object != nil {
		cause = object.Err
	}
	if cause != nil {
		out.Note(unreadableCode(cause))
	}
}

func unreadableCode(cause error) record.NoteInfo {
	return record.NoteInfo{
		Code:    "code_object_unreadable",
		Message: fmt.Sprintf("some GPU code could not be read (%v), so its kernels have no names", cause),
		Cure:    "start the job with gtrace -- COMMAND",
	}
}
