package agent

import (
	"maps"
	"slices"
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// maxUnanswered is NCCL's usual timeout, for which a kernel may wait on the GPU.
	maxUnanswered = 10 * time.Minute
	// A copy may have a few records, which come together. A graph has one for each node, as each ends.
	maxBetweenPieces = time.Second
	maxBetweenNodes  = 30 * time.Second
	// maxAhead is more work than a job launches while the agent goes to sleep.
	maxAhead = 1 << 13
	maxCalls = 1 << 16
)

// cupti joins CUPTI's records to the calls that the probes saw, by CUPTI's number for each call.
type cupti struct {
	process *job.Process
	calls   map[uint32]*call
	// firstCall is the time of the first call that was seen, and lastCall the highest number.
	firstCall event.Optional[int64]
	lastCall  uint32
	// ahead holds the work of calls after lastCall, which are past the trace's end unless another is seen.
	ahead []work

	streams job.Table[streamKey, *job.Stream]
	gpus    job.Table[uint64, string]
}

// A call is one that gives the GPU some work.
type call struct {
	// event is the one that the probes made for it, if they did.
	event job.Ref
	kind  event.Kind
	name  string

	time   int64
	tid    int
	thread string
	stack  job.Stack
	// answered says that some record has come. The call is forgotten at expires.
	answered bool
	expires  int64
}

type streamKey struct {
	gpu string
	id  uint64
}

func newCUPTI(process *job.Process) cupti {
	return cupti{
		process: process, calls: map[uint32]*call{},
		streams: job.Table[streamKey, *job.Stream]{}, gpus: job.Table[uint64, string]{},
	}
}

func (c *cupti) call(h job.Hit) {
	made := c.add(h)
	if e := h.On.TakeCurrent(); e != nil && (e.Kind == event.KindKernel || e.Kind == event.KindCopy || e.Kind == event.KindGraph) {
		made.event, made.kind, made.name, made.time, made.stack = e.Ref(), e.Kind, e.Name, e.Time, e.Callers()
		e.AwaitSpan()
		if e.Captured { // it does not run, so no record will come
			delete(c.calls, uint32(h.OrZero(record.CallCorrelation)))
		}
	}
}

func (c *cupti) memsetCall(h job.Hit) { c.add(h).stack = c.process.StackOf(h, nil) }

func (c *cupti) add(h job.Hit) *call {
	c.process.UsesGPU()
	number := uint32(h.OrZero(record.CallCorrelation))
	if !c.firstCall.OK {
		c.firstCall, c.lastCall = event.Some(h.Time()), number
	}
	if isAfter(number, c.lastCall) {
		c.lastCall = number
		c.emitAhead()
	}
	made := &call{time: h.Time(), tid: int(h.On.ID), thread: h.On.Name, expires: h.Time() + int64(maxUnanswered)}
	if len(c.calls) >= maxCalls {
		c.forgetOldest()
	}
	c.calls[number] = made
	return made
}

// forgetOldest keeps the calls that may be in flight, whose work would otherwise be shown twice.
func (c *cupti) forgetOldest() {
	numbers := slices.SortedFunc(maps.Keys(c.calls), func(a, b uint32) int { return int(int32(a - b)) })
	for _, number := range numbers[:len(numbers)/2] {
		delete(c.calls, number)
	}
}

// isAfter allows for numbers that wrap.
func isAfter(number, other uint32) bool { return int32(number-other) > 0 }

func (c *cupti) work(h job.Hit) {
	w, ok := c.readWork(h)
	if !ok {
		return
	}
	number := uint32(h.OrZero(record.WorkCorrelation))
	switch made := c.calls[number]; {
	case made != nil:
		c.answer(made, w)
		if made.kind == event.KindKernel {
			delete(c.calls, number)
		}
	case !c.firstCall.OK || w.span.Start < c.firstCall.Value: // it ran before the trace
	case isAfter(number, c.lastCall):
		if c.ahead = append(c.ahead, w); len(c.ahead) >= maxAhead {
			c.emitAhead()
		}
	default:
		c.insert(w, &call{time: w.span.Start})
	}
}

func (c *cupti) emitAhead() {
	for _, w := range c.ahead {
		c.insert(w, &call{time: w.span.Start})
	}
	c.ahead = nil
}

func (c *cupti) answer(made *call, w work) {
	// CUPTI's clock is good to some microseconds, and may put a kernel before its launch.
	w.span.Start = max(w.span.Start, made.time)
	first, e := !made.answered, made.event.Get()
	made.answered, made.expires = true, c.process.Now()+int64(maxBetweenPieces)
	switch {
	case made.kind == event.KindGraph:
		made.expires = c.process.Now() + int64(maxBetweenNodes)
		if first && e != nil {
			c.learnStream(e, w)
			c.process.GiveSpan(e, event.Span{})
		}
		c.insert(w, made)
	case made.kind == 0 || !first:
		c.insert(w, made)
	case e != nil: // otherwise it has left without its times
		c.learnStream(e, w)
		if e.Kind == w.kind {
			w.describe(e)
		}
		c.process.GiveSpan(e, w.span)
	}
}

// learnStream notes which stream CUPTI means by a number. A graph's branches run on streams of the
// driver's own, but its first node does not.
func (c *cupti) learnStream(e *job.Pending, w work) {
	if w.gpu != "" {
		e.GPU = w.gpu
		for _, rider := range e.Riders {
			rider.GPU = w.gpu
		}
	}
	if s := e.On(); s != nil {
		if key := (streamKey{w.gpu, w.stream}); e.Kind != event.KindGraph || c.streams[key] == nil {
			c.streams.Put(key, s)
		}
		s.GPU = e.GPU
	}
}

// insert emits work for which the probes made no event.
func (c *cupti) insert(w work, made *call) {
	e := c.process.NewFact(w.kind, w.defaultName(made), made.time)
	e.TID, e.Thread, e.GPU, e.Stream, e.Span = made.tid, made.thread, w.gpu, w.streamName(), w.span
	e.Replayed, e.GraphNode = made.kind == event.KindGraph || w.node != 0, w.node
	made.stack.Give(e)
	w.describe(e)
	if w.kind == event.KindKernel {
		e.Launch = c.process.NewLaunch()
	}
	c.process.Insert(c.streams[streamKey{w.gpu, w.stream}], e)
}

func (c *cupti) sweep() {
	maps.DeleteFunc(c.calls, func(_ uint32, made *call) bool { return made.expires < c.process.Now() })
}

// giveUp lets the calls go without their times. The next call that is seen is like the first of a trace.
func (c *cupti) giveUp() {
	for _, made := range c.calls {
		if e := made.event.Get(); e != nil {
			e.GiveUpSpan()
		}
	}
	clear(c.calls)
	c.firstCall, c.ahead = event.Optional[int64]{}, nil
}
