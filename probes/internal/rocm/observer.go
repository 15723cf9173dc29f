//go:build linux

// Package rocm watches what the probes cannot of a process that has ROCr: the progress of its
// queues, its GPU code, its devices and their clocks, and the driver's events.
package rocm

import (
	"fmt"
	"sync"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/codeobject"
	"github.com/gtrace/gtrace/probes/internal/poller"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/tracepoint"
)

// An Observer starts nothing until it has a process to follow. It is safe for concurrent use, until
// Close.
type Observer struct {
	programs *bpf.Programs
	out      *recorder.Recorder
	sysfs    string

	mutex       sync.Mutex
	followed    map[uint32]*annotator
	poller      *poller.Poller
	tracepoints *tracepoint.Listener
	driver      *driver
}

// NewObserver returns an Observer that finds the driver's files under this /sys.
func NewObserver(programs *bpf.Programs, out *recorder.Recorder, sysfs string) *Observer {
	return &Observer{programs: programs, out: out, sysfs: sysfs, followed: map[uint32]*annotator{}}
}

// A Process is a traced process that has ROCr.
type Process struct {
	bpf.Process
	Entry   recorder.Entry
	Space   *space.Space
	Runtime space.Module
}

// Follow must come before ROCr's probes are attached. It reports whether the driver gives the GPUs'
// clocks, and what cannot be seen.
func (o *Observer) Follow(p Process) (hasClock bool, notes []record.NoteInfo) {
	runtime, notes := openRuntime(p.Space, p.Runtime)
	a, driver, isNew, more := o.annotatorOf(p)
	if a.add(runtime); isNew {
		var present []*codeobject.Object
		if a.dormant.Store(proc.ForkedWithoutExec(p.PID)); !a.dormant.Load() {
			present = a.begin()
		}
		p.Entry.Annotate(a)
		for _, object := range present {
			o.out.Post(record.CodeObject, p.Handle, describe(object, record.CodePresent), []byte(object.URI))
		}
	}
	return driver.clocks != nil, append(notes, more...)
}

func (o *Observer) annotatorOf(p Process) (_ *annotator, _ *driver, isNew bool, _ []record.NoteInfo) {
	const maxRuntimes = 16
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if a := o.followed[p.Handle]; a != nil {
		return a, o.driver, false, nil
	}
	notes := o.start(p.PID)
	a := &annotator{
		devices:  newDevices(p.Space, o.driver.clocks),
		code:     newCode(func() (int64, bool) { return o.programs.UnloadedAt(p.Process) }),
		captures: newCaptures(p.Space),
		watched:  o.poller.Follow(p.Process, p.Space),
		added:    make(chan runtime, maxRuntimes),
	}
	o.followed[p.Handle] = a
	o.driver.follow(p.Handle, p.PID)
	if o.tracepoints != nil {
		o.tracepoints.Follow(p.Handle, p.PID)
	}
	return a, o.driver, true, notes
}

// start starts what has not been. The driver is tried for each process until it opens, since it
// may be in reach only through one process's root.
func (o *Observer) start(pid int) (notes []record.NoteInfo) {
	if o.poller == nil {
		o.poller = poller.Start(o.programs, o.out)
		var err error
		if o.tracepoints, err = tracepoint.Listen(o.out, o.sysfs); err != nil {
			o.tracepoints = nil
			notes = append(notes, record.NoteInfo{Code: "no_tracepoints", Message: fmt.Sprintf("the driver's tracepoints are not recorded: %v", err)})
		}
	}
	if o.driver == nil || o.driver.device == nil {
		o.driver = startDriver(o.out, o.sysfs, pid)
	}
	return append(notes, o.driver.notes...)
}

// Forget records the last of a process, which need not have been followed.
func (o *Observer) Forget(handle uint32) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	a := o.followed[handle]
	if a == nil {
		return
	}
	if delete(o.followed, handle); !a.dormant.Load() && a.devices.memory.Alive() {
		o.out.CatchUp() // the poller learns of signals from the last records
	}
	o.poller.Forget(handle)
	o.driver.forget(handle)
	if o.tracepoints != nil {
		o.tracepoints.Forget(handle)
	}
}

// Close stops all that was started.
func (o *Observer) Close() {
	if o.poller == nil {
		return
	}
	o.poller.Close()
	o.driver.close()
	if o.tracepoints != nil {
		o.tracepoints.Close()
	}
}
