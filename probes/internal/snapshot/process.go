//go:build linux

package snapshot

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/codeobject"
	"github.com/gtrace/gtrace/probes/internal/hsaqueue"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/ncclstate"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/python"
	"github.com/gtrace/gtrace/probes/internal/resident"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/survey"
	"github.com/gtrace/gtrace/probes/internal/threads"
)

// scanTime bounds each search of one process's memory.
const scanTime = 5 * time.Second

// A process is one that has a GPU library loaded.
type process struct {
	info      record.ProcessInfo
	parent    int
	addresses *space.Space
	memory    *resident.Memory
	threads   *threads.Watcher
	comms     []*ncclstate.Comm
	queues    []*hsaqueue.Queue
	code      *codeobject.Table
	notes     []record.NoteInfo
	dead      []record.DeadState

	since, until int64
	// changed says that a communicator or a queue has gone, and ended that the process has.
	changed, ended bool
}

// layouts reads each file's once. It is safe for concurrent use.
type layouts struct {
	mutex  sync.Mutex
	byFile map[*space.File]layout
}

type layout struct {
	*nccl.StateLayout
	notes []record.NoteInfo
}

func (ls *layouts) of(file *space.File, loaded space.Loaded) layout {
	ls.mutex.Lock()
	defer ls.mutex.Unlock()
	if _, known := ls.byFile[file]; !known {
		l, notes := nccl.ReadStateLayout(loaded.File)
		ls.byFile[file] = layout{&l, notes}
	}
	return ls.byFile[file]
}

// open returns nil and no error for a process that has no GPU library, or only a fork's copy of one.
func (s *Snapshot) open(ctx context.Context, pid int) (_ *process, err error) {
	p := new(process)
	if p.addresses, err = space.New(s.files, pid); err != nil {
		return nil, err
	}
	keep := false
	defer func() {
		if !keep {
			p.close()
		}
	}()
	if err := p.addresses.Refresh(); err != nil {
		return nil, err
	}
	targets, _, release := survey.Targets(p.addresses)
	defer release()
	if len(targets) == 0 {
		return nil, nil
	}
	if p.info, p.parent, err = proc.Describe(pid); err != nil {
		return nil, err
	}
	if p.memory, err = resident.Open(pid); err != nil {
		return nil, err
	}
	p.threads = threads.New(pid, p.addresses, p.memory)
	if !p.ownsItsState() {
		return nil, nil
	}
	for _, t := range targets {
		loaded, err := t.Module.Load()
		switch table := t.Library.Table; {
		case err != nil:
		case table == &nccl.Table || table == &nccl.RCCL:
			p.findComms(ctx, s.layouts.of(t.Module.File, loaded), loaded.Bias)
		case table == &rocr.Runtime && p.queues == nil:
			p.findQueues(ctx, loaded)
		}
	}
	keep = p.hasState() || survey.HasDriver(targets) || len(p.info.Environment) > 0
	if !keep {
		return nil, nil
	}
	return p, nil
}

// ownsItsState tells a rank from a data worker that was forked from one, and has a copy of its communicators.
func (p *process) ownsItsState() bool {
	const tries, pause = 3, 25 * time.Millisecond
	forked := proc.ForkedWithoutExec(p.info.PID)
	for range tries {
		if p.threads.Look(); !forked || p.threads.HasHelper() {
			return true
		}
		if len(p.threads.States()) == 1 {
			break
		}
		time.Sleep(pause)
	}
	// Where no stack can be read, a fork is kept, and is dropped later if its parent has the same state.
	return len(p.threads.States()) > 1 && !slices.ContainsFunc(p.threads.States(), func(t record.ThreadState) bool { return t.Inside != "" })
}

func (p *process) hasState() bool { return len(p.comms)+len(p.queues) > 0 }

func (p *process) findComms(ctx context.Context, l layout, bias uint64) {
	if !p.threads.MayUseNCCL() {
		return
	}
	if p.notes = append(p.notes, l.notes...); !l.CanFind() {
		return
	}
	library := ncclstate.Library{StateLayout: l.StateLayout, Memory: p.memory, Bias: bias}
	comms, whole := library.Listed(), true
	if len(comms) == 0 {
		ctx, cancel := context.WithTimeout(ctx, scanTime)
		defer cancel()
		comms, whole = library.Scan(ctx)
	}
	if p.comms = append(p.comms, comms...); !whole {
		p.noteCut("communicators", "use an unstripped NCCL 2.24 or later, and leave NCCL_RAS_ENABLE on, so that it lists them")
	}
}

func (p *process) findQueues(ctx context.Context, runtime space.Loaded) {
	ctx, cancel := context.WithTimeout(ctx, scanTime)
	defer cancel()
	var whole bool
	if p.queues, whole = hsaqueue.Find(ctx, p.memory); !whole {
		p.noteCut("queues", "")
	}
	if linkMap, ok := runtime.Variable(rocr.LinkMap); ok {
		p.code = codeobject.NewTable(p.memory, runtime.Bias+linkMap, p.addresses.OpenMapped)
	}
}

func (p *process) noteCut(what, cure string) {
	p.notes = append(p.notes, record.NoteInfo{
		Code: "snapshot_scan_cut", Message: "the search of its memory was cut short, so some " + what + " may be missing", Cure: cure,
	})
}

// begin starts the watch of the threads afresh, now with their Python stacks.
func (p *process) begin(withStacks bool) {
	p.threads.Close()
	p.threads = threads.New(p.info.PID, p.addresses, p.memory)
	if withStacks {
		var err error
		if p.threads.Python, err = python.Open(p.addresses, p.memory); err != nil {
			p.notes = append(p.notes, record.NoteInfo{
				Code: "snapshot_unknown_python", Message: fmt.Sprintf("threads have no Python stacks: %v", err),
			})
		}
	}
	p.since = kernel.Now()
}

func (p *process) look(last bool) {
	if p.ended = p.ended || !p.addresses.Alive() || p.memory.Refresh() != nil; p.ended {
		return
	}
	before := len(p.comms) + len(p.queues)
	p.comms = slices.DeleteFunc(p.comms, func(c *ncclstate.Comm) bool { return last && !c.LookClosely() || !last && !c.Look() })
	p.queues = slices.DeleteFunc(p.queues, func(q *hsaqueue.Queue) bool { return !q.Look() })
	p.changed = p.changed || len(p.comms)+len(p.queues) < before
	p.threads.Look()
	p.until = kernel.Now()
}

func (p *process) moved() bool {
	return p.changed || slices.ContainsFunc(p.comms, func(c *ncclstate.Comm) bool { return c.State.Moved }) ||
		slices.ContainsFunc(p.queues, func(q *hsaqueue.Queue) bool { return q.State.Moved })
}

func (p *process) close() {
	if p.threads != nil {
		p.threads.Close()
	}
	if p.memory != nil {
		p.memory.Close()
	}
	p.addresses.Close()
}
