// Package profiler says what the records of the job's own roctracer and rocprofiler mean.
//
// A tool reads its records long after the work, on a thread of its own. So the events have the time
// of the work, and no thread.
package profiler

import (
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// clockError is more than ROCr's conversion of a GPU's ticks may run ahead of the host's clock.
const clockError = time.Millisecond

// A Decoder decodes one process's records.
type Decoder struct {
	process *job.Process
	// viaCallback holds the sorts of record that the callback has had. It copies them into
	// roctracer's pool, where they pass a second time.
	viaCallback job.Table[operation, bool]
	// named holds the kernel whose name each thread last asked for.
	named        job.Table[uint32, namedKernel]
	lastDispatch dispatch
}

type operation struct{ domain, op uint64 }

// New returns a Decoder.
func New(process *job.Process) *Decoder {
	return &Decoder{process: process, viaCallback: job.Table[operation, bool]{}, named: job.Table[uint32, namedKernel]{}}
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	variant, hasVariant := h.Get(record.ProfilerVariant)
	switch {
	case h.Kind() == record.ProfilerKernelName:
		d.named.Put(h.On.ID, namedKernel{h.OrZero(record.DispatchKernel), string(h.Tail())})
	case h.Kind() > record.ProfilerKernelName || d.passedBefore(h):
	case h.IsSample():
		d.sample(h)
	case !hasVariant || variant == record.VariantTracer:
		d.activity(h)
	case variant == record.VariantDispatch:
		d.dispatch(h)
	}
}

func (d *Decoder) passedBefore(h job.Hit) bool {
	sort := operation{h.OrZero(record.ActivityDomain), h.OrZero(record.ActivityOp)}
	if h.IsSample() {
		sort = operation{record.DomainHSAOps, record.OpSample}
	}
	if h.Kind() == record.CallbackActivity {
		d.viaCallback.Put(sort, true)
	}
	return h.Kind() == record.TracerActivity && d.viaCallback[sort]
}

// onOurClock reports whether a profiler's time can be CLOCK_BOOTTIME, which ROCr gives as its system
// clock and gtrace's records use too. It must then lie within the life of the process so far.
func (d *Decoder) onOurClock(at uint64) bool {
	return int64(at) > d.process.Started() && int64(at) <= d.process.Now()+int64(clockError)
}

// Cancel has nothing to undo, since each record stands alone.
func (d *Decoder) Cancel() {}

// End has nothing to emit, for the same reason.
func (d *Decoder) End() {}
