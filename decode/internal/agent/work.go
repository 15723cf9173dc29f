package agent

import (
	"cmp"
	"strconv"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A work is one of CUPTI's records.
type work struct {
	kind         event.Kind
	span         event.Span
	gpu          string
	stream, node uint64

	// name is nil if a kernel's was lost.
	name        *job.Address
	grid, block [3]uint32
	bytes       uint64
	direction   string
}

var (
	kinds = map[uint64]event.Kind{record.WorkIsKernel: event.KindKernel, record.WorkIsCopy: event.KindCopy, record.WorkIsMemset: event.KindMemset}
	// directions follows CUpti_ActivityMemcpyKind, whose arrays are on the device.
	directions = []string{"", "HtoD", "DtoH", "HtoD", "DtoH", "DtoD", "DtoD", "DtoD", "DtoD", "HtoH", "PtoP"}
)

// readWork fails for work that had not ended when CUPTI was made to give up its record.
func (c *cupti) readWork(h job.Hit) (_ work, ok bool) {
	start, end := h.OrZero(record.WorkStart), h.OrZero(record.WorkEnd)
	kind, known := kinds[h.OrZero(record.WorkType)]
	if !known || int64(start) <= 0 || int64(end) < int64(start) {
		return work{}, false
	}
	w := work{
		kind: kind, span: event.Span{Timing: event.Device, Start: c.process.FromUnix(start), Duration: int64(end - start)},
		gpu: c.gpuAt(h.OrZero(record.WorkBus)), stream: h.OrZero(record.WorkStream), node: h.OrZero(record.WorkGraphNode),
		name: c.process.Address(h, record.WorkName), bytes: h.OrZero(record.WorkBytes),
	}
	for i := range record.Field(3) {
		w.grid[i], w.block[i] = uint32(h.OrZero(record.WorkGridX+i)), uint32(h.OrZero(record.WorkBlockX+i))
	}
	if i := h.OrZero(record.WorkCopyKind); i < uint64(len(directions)) {
		w.direction = directions[i]
	}
	return w, true
}

func (c *cupti) gpuAt(bus uint64) string {
	gpu, known := c.gpus[bus]
	if !known && bus != 0 {
		gpu = job.BusAddress(bus)
		if c.gpus.Put(bus, gpu); len(c.gpus) > 1 {
			c.process.UsesSeveralGPUs()
		}
	}
	return gpu
}

// describe gives an event of the same kind what CUPTI knows better than the probes.
func (w work) describe(e *job.Pending) {
	if w.kind != event.KindKernel {
		e.Bytes = event.Some(w.bytes)
		if w.kind == event.KindCopy {
			e.Direction = cmp.Or(w.direction, e.Direction)
		}
		return
	}
	e.Grid, e.Block = w.grid, w.block
	if w.name.IsSymbol() {
		e.Name, e.NamedBy = w.name.Name(), event.ByCUPTI
		for _, rider := range e.Riders {
			rider.Collective.Kernel = e.Name
		}
	}
}

func (w work) defaultName(made *call) string {
	switch w.kind {
	case event.KindKernel:
		return "unknown kernel"
	case made.kind:
		return made.name
	}
	return w.kind.String()
}

func (w work) streamName() string { return "id " + strconv.FormatUint(w.stream, 10) }
