package rocm

import (
	"strings"

	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// HIP decodes one process's records of HIP. HIP asks ROCr for work on the thread that called it, so
// that work gets the stream of the call.
type HIP struct {
	process  *job.Process
	observer func(cuda.Launch)
	// waited is told of the last packet of a wait that has succeeded.
	waited func(q *queue, index uint64)
	// By thread: the launch whose packet is next, and the call that has not returned.
	launches job.Table[uint32, launch]
	scopes   map[uint32]*scope
	// names holds what each kernel's handle was when it last ran.
	names job.Table[uint64, string]
}

type launch struct {
	time     int64
	function uint64
	blockX   uint32
	stream   *job.Stream
	caller   *job.Address
	stack    job.Stack
}

// A scope is a call to which all that its thread asks of ROCr belongs.
type scope struct {
	kind      record.Kind
	entered   int64
	stack     job.Stack
	stream    *job.Stream
	bytes     event.Optional[uint64]
	direction event.Optional[uint64]
	// work counts its kernels and copies.
	work  uint64
	ended bool
	// lastQueue and lastIndex are those of its latest packet.
	lastQueue *queue
	lastIndex uint64
}

func newHIP(process *job.Process, observer func(cuda.Launch), waited func(*queue, uint64)) *HIP {
	return &HIP{
		process: process, observer: observer, waited: waited,
		launches: job.Table[uint32, launch]{}, scopes: map[uint32]*scope{}, names: job.Table[uint64, string]{},
	}
}

// Decode takes one record.
func (d *HIP) Decode(h job.Hit) {
	d.process.UsesGPU()
	switch h.Kind() {
	case record.HIPLaunch:
		d.launch(h)
	case record.HIPWait, record.HIPEnqueue, record.HIPGraphLaunch:
		d.enter(h)
	}
}

// Cancel forgets the launches whose packets may have been lost.
func (d *HIP) Cancel() { clear(d.launches) }

// End has nothing to do: all that is pending is in the process's open calls.
func (d *HIP) End() {}

func (d *HIP) launch(h job.Hit) {
	l := launch{
		time: h.Time(), function: h.OrZero(record.LaunchFunction), blockX: uint32(h.OrZero(record.LaunchBlockX)),
		stream: d.process.Stream(h, record.LaunchStream), caller: d.process.Address(h, record.LaunchCaller),
	}
	l.stack = d.process.StackOf(h, l.caller)
	d.dropLaunch(h.On.ID)
	d.launches.Put(h.On.ID, l)
	if l.stream.Capturing() && !l.stream.Graph.Uncertain {
		delete(d.launches, h.On.ID)
		d.captured(l, h)
	}
}

// dropLaunch forgets a thread's last launch, if no packet has come for it.
func (d *HIP) dropLaunch(thread uint32) {
	if _, unmet := d.launches[thread]; unmet {
		delete(d.launches, thread)
		d.process.Note(record.NoteInfo{
			Code: "launch_without_packet",
			Message: "some of HIP's launches put no kernel in a queue from their own thread: they failed, went into a graph " +
				"whose capture was not seen to begin, or HIP was set to dispatch in another way",
			Cure: "start the job without DEBUG_CLR_DIRECT_DOORBELL or AMD_DIRECT_DISPATCH=0, if it has them",
		})
	}
}

// captured makes the event of a launch that will have no packet.
func (d *HIP) captured(l launch, h job.Hit) {
	e := d.process.NewEvent(event.KindKernel, unknownKernel, h)
	if name, ok := d.names[l.function]; ok {
		e.Name, e.NamedBy = name, event.ByCodeObject
	} else if stub := d.process.AddressAt(l.function); stub.IsSymbol() {
		e.Name, e.NamedBy = stub.Name(), event.ByStub
	} else if l.caller != nil {
		e.Name, e.NamedBy = l.caller.Name(), event.ByCaller
	}
	e.Grid, e.Block = dimensions(h, record.LaunchGridX), dimensions(h, record.LaunchBlockX)
	if h.OrZero(record.LaunchInItems) != 0 {
		e.Grid = inBlocks(e.Grid, e.Block)
	}
	d.observer(cuda.Launch{Kernel: e, Stream: l.stream, Thread: h.On, ByNCCL: l.caller.InNCCL()})
	d.process.Submit(l.stream, h.On, e)
}

// dimensions reads three fields. A dim3 that was passed by value has y in the upper half of x.
func dimensions(h job.Hit, first record.Field) [3]uint32 {
	x := h.OrZero(first)
	y, ok := h.Get(first + 1)
	if !ok {
		y = x >> 32
	}
	return [3]uint32{uint32(x), uint32(y), uint32(h.OrZero(first + 2))}
}

var scopeEvents = map[record.Kind]event.Kind{
	record.HIPWait: event.KindWait, record.HIPEnqueue: event.KindCopy, record.HIPGraphLaunch: event.KindGraph,
}

func (d *HIP) enter(h job.Hit) {
	thread := h.On.ID
	d.dropLaunch(thread)
	s := &scope{
		kind: h.Kind(), entered: h.Time(), stream: d.process.Stream(h, record.ScopeStream), direction: h.Optional(record.ScopeDirection),
		bytes: job.Product(h.Optional(record.ScopeWidth), h.Optional(record.ScopeHeight)),
	}
	e := d.process.NewEvent(scopeEvents[s.kind], h.Function.Name, h)
	s.stack = e.Callers()
	e.Bytes, e.Direction = s.bytes, directionName(s.direction)
	s.stream.Label(e)
	marks := d.covered(s, e, h)
	outer := d.scopes[thread]
	d.scopes[thread] = s
	d.process.Await(h, e, func(e *job.Pending, outcome job.Outcome, _ job.Hit) {
		if d.scopes[thread] = outer; outer == nil {
			delete(d.scopes, thread)
		}
		if outcome == job.Succeeded {
			d.process.Done(marks...)
		}
		// A copy may return before the GPU is done.
		if s.ended = true; s.kind == record.HIPWait && s.work == 0 && outcome == job.Succeeded && s.lastQueue != nil && !s.bytes.OK {
			d.waited(s.lastQueue, s.lastIndex)
		}
		if s.kind == record.HIPGraphLaunch && outcome == job.Succeeded && s.work > 0 {
			e.Count = event.Some(s.work)
		}
		// A copy that reached ROCr has its event there.
		if s.kind != record.HIPEnqueue || e.Bytes.OK && (e.Captured || e.Status.OK) {
			d.process.Emit(e)
		}
	})
}

// covered returns the marks that a call waits for. Streams hold only the collectives whose packets were shed.
func (d *HIP) covered(s *scope, e *job.Pending, h job.Hit) []job.Mark {
	switch {
	case s.kind != record.HIPWait:
	case strings.HasPrefix(e.Name, "hipDeviceSynchronize"):
		return d.process.ContextMarks(h.On)
	case strings.HasPrefix(e.Name, "hipStreamSynchronize"), e.Direction == "DtoH" && e.Bytes.Value > 0:
		return []job.Mark{s.stream.MarkNow(h.On)}
	}
	return nil
}

// claim gives a kernel what is known from the call that its thread is in. With own, the thread is sure
// to be the one that wrote its packet. It returns when the call was made, if that is sure, or 0.
func (d *HIP) claim(kernel *job.Pending, thread *job.Thread, own bool) (called int64) {
	if s := d.scopes[thread.ID]; s != nil {
		s.label(kernel)
		if !own {
			return 0
		}
		return s.entered
	}
	// HIP may run a kernel of its own first, to load the code.
	l, ok := d.launches[thread.ID]
	if !own || !ok || l.blockX != kernel.Block[0] {
		return 0
	}
	delete(d.launches, thread.ID)
	kernel.Time = l.time
	l.stream.Label(kernel)
	l.stack.Give(kernel)
	if kernel.NamedBy == event.ByCodeObject && d.names[l.function] != kernel.Name {
		d.names.Put(l.function, kernel.Name)
	}
	d.observer(cuda.Launch{Kernel: kernel, Stream: l.stream, Thread: thread, ByNCCL: l.caller.InNCCL()})
	return l.time
}

func (s *scope) label(work *job.Pending) {
	if work.Kind != event.KindBarrier {
		s.stack.Give(work)
	}
	if s.stream != nil {
		s.stream.Label(work)
		work.Captured = false
	}
}

// count notes a kernel or a copy that a thread has asked for.
func (d *HIP) count(thread *job.Thread) {
	if s := d.scopes[thread.ID]; s != nil {
		s.work++
	}
}

func (d *HIP) replaysGraph(thread *job.Thread) bool {
	s := d.scopes[thread.ID]
	return s != nil && s.kind == record.HIPGraphLaunch
}
