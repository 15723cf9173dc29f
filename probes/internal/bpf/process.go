//go:build linux

package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A Process is one program image whose hits are recorded.
type Process struct {
	PID int
	// Handle goes into its records, and is never given to another.
	Handle uint32
	// Returns is false if it must get no return probes. Calls that have nothing else are left out.
	Returns bool
	slot    uint32
}

// A slotTable hands out the places of the processes map, and the longest unused first.
type slotTable struct {
	mutex   sync.Mutex
	handles uint32
	unused  uint32
	freed   []uint32
}

func (t *slotTable) take(size uint32) (handle, slot uint32, ok bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	switch {
	case t.unused < size:
		slot = t.unused
		t.unused++
	case len(t.freed) > 0:
		slot, t.freed = t.freed[0], t.freed[1:]
	default:
		return 0, 0, false
	}
	t.handles++
	return t.handles, slot, true
}

func (t *slotTable) free(slot uint32) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.freed = append(t.freed, slot)
}

// Admit lets the hits of a process's present image be recorded, until Dismiss. It is safe for
// concurrent use.
func (p *Programs) Admit(pid int, returns bool) (Process, error) {
	handle, slot, ok := p.slots.take(p.objects.Processes.MaxEntries())
	if !ok {
		return Process{}, fmt.Errorf("%d processes are traced already", p.objects.Processes.MaxEntries())
	}
	err := errors.Join(
		p.objects.Processes.Put(slot, gtraceProcess{Pid: uint32(pid), Handle: handle, Slot: slot}),
		p.objects.SlotOfPid.Put(uint32(pid), slot),
	)
	if err != nil {
		p.slots.free(slot)
		return Process{}, fmt.Errorf("add to the table of processes: %w", err)
	}
	return Process{PID: pid, Handle: handle, Returns: returns, slot: slot}, nil
}

// Replaced reports whether a process has called exec since it was admitted.
func (p *Programs) Replaced(process Process) bool {
	var state gtraceProcess
	return p.objects.Processes.Lookup(process.slot, &state) == nil && state.Replaced != 0
}

// HasUntoldLoss reports whether a process has lost records, and its ring does not say so yet.
func (p *Programs) HasUntoldLoss(process Process) bool {
	var state gtraceProcess
	return p.objects.Processes.Lookup(process.slot, &state) != nil || state.Lost != state.LostReported
}

// HasCalled reports whether any of a process's probes has fired.
func (p *Programs) HasCalled(process Process) bool {
	var state gtraceProcess
	return p.objects.Processes.Lookup(process.slot, &state) == nil && state.Hits != gtraceProcess{}.Hits
}

// UnloadedAt returns when a process last began to free GPU code, or 0, and whether it is still admitted.
func (p *Programs) UnloadedAt(process Process) (int64, bool) {
	var state gtraceProcess
	err := p.objects.Processes.Lookup(process.slot, &state)
	return int64(state.UnloadedAt), err == nil && state.Handle == process.Handle
}

// Counters hold what the probes have counted for one process.
type Counters struct {
	Hits, Lost, StacksLost uint64
	// Cost is an estimate in nanoseconds, if the programs are Calibrated.
	Cost uint64
}

// Dismiss silences a process's probes.
func (p *Programs) Dismiss(process Process) (Counters, error) {
	defer p.slots.free(process.slot)
	defer p.rows.release(process.Handle)
	var state gtraceProcess
	err := errors.Join(
		p.objects.Processes.Lookup(process.slot, &state),
		p.objects.Processes.Put(process.slot, gtraceProcess{}),
		p.objects.SlotOfPid.Delete(uint32(process.PID)),
	)
	if err != nil {
		return Counters{}, fmt.Errorf("remove from the table of processes: %w", err)
	}
	counters := Counters{Lost: state.Lost, StacksLost: state.StacksLost}
	for _, hits := range state.Hits {
		counters.Hits += hits[0] + hits[1]
		counters.Cost += p.costs.of(hits)
	}
	return counters, nil
}

// Costs returns an estimate of what each record.Group of a process's probes has taken from it.
func (p *Programs) Costs(process Process) (byGroup [len(gtraceProcess{}.Hits)]time.Duration, err error) {
	var state gtraceProcess
	if err := p.objects.Processes.Lookup(process.slot, &state); err != nil {
		return byGroup, fmt.Errorf("read the table of processes: %w", err)
	}
	for g, hits := range state.Hits {
		byGroup[g] = time.Duration(cmp.Or(p.costs, usualCosts).of(hits))
	}
	return byGroup, nil
}
