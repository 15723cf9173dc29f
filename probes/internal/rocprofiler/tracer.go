// Package rocprofiler says where the records of a job's own roctracer or rocprofiler can be read as
// they pass. The layouts are those of AMD's public headers.
package rocprofiler

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Tracer is the table of libroctracer64. A tool steps over each record of its pool with this
// function, which is inline before ROCm 5.3.
var Tracer = probe.Table{Name: "roctracer", Calls: []probe.Call{
	{Symbol: "roctracer_next_record", Entry: activity(record.TracerActivity, probe.Arg(0))},
}}

// activity reads the activity_record_t of prof_protocol.h.
func activity(kind record.Kind, p probe.Value) *probe.Record {
	detail := p.At(56, 8)
	return &probe.Record{Kind: kind, Text: detail, Fields: probe.Fields{
		record.ActivityDomain:      p.At(0, 4),
		record.ActivityCommand:     p.At(4, 4),
		record.ActivityOp:          p.At(8, 4),
		record.ActivityCorrelation: p.At(16, 8),
		record.ActivityBegin:       p.At(24, 8),
		record.ActivityEnd:         p.At(32, 8),
		record.ActivityDevice:      p.At(40, 4),
		record.ActivityQueue:       p.At(48, 8),
		record.ActivityDetail:      detail,

		record.SampleEngine: p.At(16, 4),
		record.SampleClock:  p.At(24, 8),
		record.SamplePC:     p.At(32, 8),
	}}
}
