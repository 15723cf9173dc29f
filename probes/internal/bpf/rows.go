//go:build linux

package bpf

import (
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

// A rowTable numbers rows and calls. Equal rows share a number, so the table grows with the
// distinct builds that are met, and not with files or processes.
type rowTable struct {
	rows *ebpf.Map

	mutex       sync.Mutex
	rowNumbers  map[gtraceRow]uint32
	callNumbers map[Call]uint16
	calls       []Call
}

func newRowTable(rows *ebpf.Map) *rowTable {
	return &rowTable{
		rows: rows, rowNumbers: map[gtraceRow]uint32{},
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
func (t *rowTable) entryRow(p library.Probe) (uint32, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	row, err := t.compile(p, p.Entry)
	if err != nil {
		return 0, err
	}
	if p.Return != nil {
		row.Flags |= uint16(gtraceRowFlagROW_AWAITS_RETURN)
	}
	if p.Site.Stepped {
		row.Flags |= uint16(gtraceRowFlagROW_STEPPED)
	}
	return t.number(row)
}

// returnRow returns the cookie of a probe's return.
func (t *rowTable) returnRow(p library.Probe) (uint32, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	row, err := t.compile(p, p.Return)
	if err != nil {
		return 0, err
	}
	return t.number(row)
}

func (t *rowTable) compile(p library.Probe, r *probe.Record) (gtraceRow, error) {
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
	node, err := t.compile(p, r.Node)
	if err != nil {
		return row, err
	}
	number, err := t.number(node)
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

func (t *rowTable) number(row gtraceRow) (uint32, error) {
	if number, ok := t.rowNumbers[row]; ok {
		return number, nil
	}
	number := uint32(len(t.rowNumbers))
	if err := t.rows.Put(number, &row); err != nil {
		return 0, fmt.Errorf("add to the table of %d layouts: %w", t.rows.MaxEntries(), err)
	}
	t.rowNumbers[row] = number
	return number, nil
}
