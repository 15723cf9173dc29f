package profiler

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// sample has the time at which it was handed over, unless its record says when it was taken.
func (d *Decoder) sample(h job.Hit) {
	d.process.UsesGPU()
	e := d.process.NewFact(event.KindSample, unknownKernel, h.Time())
	e.Address, e.Sample = h.Optional(record.SamplePC), &event.Sample{ShaderEngine: h.Optional(record.SampleEngine)}
	if clock := h.Optional(record.SampleClock); h.Kind() != record.ProfilerActivity {
		e.Sample.Cycle = clock
	} else if d.onOurClock(clock.Value) {
		e.Time = int64(clock.Value)
	}
	if code := d.process.Address(h, record.SamplePC); code != nil {
		e.Name, e.CodeObject, e.Sample.Offset = code.Name(), code.File(), code.InSymbol
	} else {
		d.process.Note(record.NoteInfo{
			Code:    "sample_unnamed",
			Message: "some PC samples have no kernel, because their address was in no code object that ROCr had loaded by then",
		})
	}
	d.process.Emit(e)
}
