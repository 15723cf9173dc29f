//go:build linux

package tracepoint

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
)

// An idKind is one of the driver's ways to name a process.
type idKind int

const (
	// hostPID is the pid in the first namespace, whichever one the process or gtrace is in.
	hostPID idKind = iota
	pasid
	idKinds
)

// A process is one that is followed.
type process struct {
	handle, pid uint32
	// since is when it began to be followed. Earlier hits may be those of a program before an exec.
	since int64
	// ids holds 0 for what is not known.
	ids [idKinds]uint64
	// refused is what the recorder had no room for.
	refused loss
	// brokenUntil is set while a record.TracepointBreak is due.
	brokenUntil int64
}

// owners tells which followed process a hit concerns.
type owners struct {
	sysfs string
	// onHost says that gtrace's pids are the host's.
	onHost    bool
	processes []*process
	// served maps a kernel worker to the process that it is working for.
	served map[uint64]*process
	// blindUntil ends the last time in which a worker may have moved on unseen.
	blindUntil int64
	// pasidsFresh says that sysfs need not be asked again for this batch of hits.
	pasidsFresh bool
}

func (o *owners) add(p *process) {
	if o.onHost {
		p.ids[hostPID] = uint64(p.pid)
		o.readPASID(p)
	}
	o.processes = append(o.processes, p)
}

func (o *owners) remove(p *process) {
	o.processes = slices.DeleteFunc(o.processes, func(other *process) bool { return other == p })
	maps.DeleteFunc(o.served, func(_ uint64, other *process) bool { return other == p })
}

func (o *owners) find(matches func(*process) bool) *process {
	if i := slices.IndexFunc(o.processes, matches); i >= 0 {
		return o.processes[i]
	}
	return nil
}

// readPASID finds nothing until the process has opened /dev/kfd.
func (o *owners) readPASID(p *process) {
	if p.ids[hostPID] != 0 && p.ids[pasid] == 0 {
		content, _ := os.ReadFile(filepath.Join(o.sysfs, "class/kfd/kfd/proc", strconv.FormatUint(p.ids[hostPID], 10), "pasid"))
		p.ids[pasid], _ = strconv.ParseUint(strings.TrimSpace(string(content)), 10, 32)
	}
}

// lose says that hits are missing up to a time.
func (o *owners) lose(until int64) {
	clear(o.served)
	o.blindUntil = max(o.blindUntil, until)
}

// of returns the process that a hit concerns, or nil. It must see every hit, in order.
func (o *owners) of(s sample, task uint64) *process {
	running := o.find(func(p *process) bool { return p.pid == s.pid && s.time >= p.since })
	if running != nil && s.tid == s.pid {
		running.ids[hostPID] = task
	}
	if s.point.firedBy == itsCause {
		return cmp.Or(running, o.served[task])
	}
	id := s.point.owner.numberIn(s.raw)
	if s.point.firedBy == itsThread {
		if running != nil {
			running.ids[s.point.ownerKind] = id
		}
		return running
	}
	named := o.named(s.point.ownerKind, id)
	if named != nil && s.time < named.since {
		named = nil
	}
	if s.point.firedBy == itsWorker {
		delete(o.served, task)
		if named != nil && s.point.phase == record.PhaseStart && s.time > o.blindUntil {
			o.served[task] = named
		}
	}
	return named
}

func (o *owners) named(kind idKind, id uint64) *process {
	if kind == pasid && !o.pasidsFresh {
		o.pasidsFresh = true
		for _, p := range o.processes {
			o.readPASID(p)
		}
	}
	return o.find(func(p *process) bool { return id != 0 && p.ids[kind] == id })
}
