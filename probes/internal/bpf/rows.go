//go:build linux

package bpf

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cilium/ebpf"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// A Call is what a record's call number stands for.
type Call struct {
	Name string
	// Flags are those of a record.DefineCall.
	Flags uint64
}

// A rowTable numbers rows and calls. Equal rows share a number. Once the map is full, a new row takes
// the place of one that no traced process has. Calls come from the libraries' tables, and so are few.
type rowTable struct {
	rows *ebpf.Map

	mutex      sync.Mutex
	rowNumbers map[gtraceRow]uint32
	places     []rowPlace
	// held has, by handle, the numbers of each process's rows.
	held        map[uint32]map[uint32]bool
	releases    uint64
	callNumbers map[Call]uint16
	calls       []Call
}

type rowPlace struct {
	row     gtraceRow
	holders int
	// released orders the places by when a process last let go of them.
	released uint64
}

func newRowTable(rows *ebpf.Map) *rowTable {
	return &rowTable{
		rows: rows, rowNumbers: map[gtraceRow]uint32{}, held: map[uint32]map[uint32]bool{},
		callNumbers: map[Call]uint16{}, calls: []Call{{}}, // 0 stands for no call
	}
}

// Call returns what a record's call number stands for. It is safe for concurrent use.
func (p *Programs) Call(number uint16) Call {
	p.rows.mutex.Lock()
	defer p.rows.mutex.Unlock()
	return p.rows.calls[number]
}

// entryRow returns the cookie of a probe's entry.
func (t *rowTable) entryRow(handle uint32, p library.Probe) (uint32, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	row, err := t.compile(handle, p, p.Entry)
	if err != nil {
		return 0, err
	}
	if p.Return != nil {
		row.Flags |= uint16(gtraceRowFlagROW_AWAITS_RETURN)
	}
	if p.Site.Stepped {
		row.Flags |= uint16(gtraceRowFlagROW_STEPPED)
	}
	return t.number(handle, row)
}

// returnRow returns the cookie of a probe's return.
func (t *rowTable) returnRow(handle uint32, p library.Probe) (uint32, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	row, err := t.compile(handle, p, p.Return)
	if err != nil {
		return 0, err
	}
	return t.number(handle, row)
}

func (t *rowTable) compile(handle uint32, p library.Probe, r *probe.Record) (gtraceRow, error) {
	if r == nil {
		return gtraceRow{Call: t.callNumber(p.Call), Group: uint8(p.Group())}, nil
	}
	row, err := compile(r, p.Site.StackShift)
	if err != nil {
		return row, fmt.Errorf("%s: %w", p.Symbol, err)
	}
	row.Call, row.Group = t.callNumber(p.Call), uint8(p.Group())
	if r.Node == nil {
		return row, nil
	}
	node, err := t.compile(handle, p, r.Node)
	if err != nil {
		return row, err
	}
	number, err := t.number(handle, node)
	row.List = uint16(number)
	row.Flags |= uint16(gtraceRowFlagROW_HAS_LIST)
	return row, err
}

func (t *rowTable) callNumber(c probe.Call) uint16 {
	call := Call{Name: c.Symbol, Flags: uint64(c.Group()) << record.CallGroupShift}
	if c.Return != nil {
		call.Flags |= record.CallReturns
	}
	if c.PerThread {
		call.Flags |= record.CallPerThread
	}
	if c.Nests {
		call.Flags |= record.CallNests
	}
	if _, ok := t.callNumbers[call]; !ok {
		t.callNumbers[call] = uint16(len(t.calls))
		t.calls = append(t.calls, call)
	}
	return t.callNumbers[call]
}

// number holds a row for a process, until release.
func (t *rowTable) number(handle uint32, row gtraceRow) (uint32, error) {
	number, known := t.rowNumbers[row]
	if !known {
		var err error
		if number, err = t.add(row); err != nil {
			return 0, fmt.Errorf("add to the table of %d layouts: %w", t.rows.MaxEntries(), err)
		}
	}
	if t.held[handle] == nil {
		t.held[handle] = map[uint32]bool{}
	}
	if !t.held[handle][number] {
		t.held[handle][number] = true
		t.places[number].holders++
	}
	return number, nil
}

func (t *rowTable) add(row gtraceRow) (uint32, error) {
	number, ok := t.vacancy()
	if !ok {
		return 0, errors.New("the traced processes use them all")
	}
	if err := t.rows.Put(number, &row); err != nil {
		return 0, err
	}
	if int(number) == len(t.places) {
		t.places = append(t.places, rowPlace{row: row})
	} else {
		delete(t.rowNumbers, t.places[number].row)
		t.places[number] = rowPlace{row: row}
	}
	t.rowNumbers[row] = number
	return number, nil
}

// vacancy prefers the place that has been unused for longest, since a hit that began before its process
// was dismissed may still be reading its row.
func (t *rowTable) vacancy() (number uint32, ok bool) {
	if used := uint32(len(t.places)); used < t.rows.MaxEntries() {
		return used, true
	}
	for i := range t.places {
		if place := &t.places[i]; place.holders == 0 && (!ok || place.released < t.places[number].released) {
			number, ok = uint32(i), true
		}
	}
	return number, ok
}

// release lets go of the rows of a process whose probes are silent, though they may not be closed yet.
func (t *rowTable) release(handle uint32) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.releases++
	for number := range t.held[handle] {
		t.places[number].holders--
		t.places[number].released = t.releases
	}
	delete(t.held, handle)
}
