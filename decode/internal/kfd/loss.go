package kfd

import (
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const readSooner = "give gtrace a core of its own, or a higher priority with chrt"

var causes = map[uint64]record.NoteInfo{
	record.SMIDropped: {
		Code: "kfd_dropped", Message: "AMD's driver dropped events, of any process on the GPU, because its buffer was full", Cure: readSooner,
	},
	record.SMIFull: {
		Code: "kfd_buffer_full", Message: "the buffer of AMD's driver seemed full, and the driver then drops events without saying so", Cure: readSooner,
	},
	record.SMIRefused: {
		Code: "kfd_backlog", Message: "events of AMD's driver came faster than the capture could be written", Cure: "write the capture to a faster disk",
	},
	record.SMIAmbiguous: {
		Code:    "kfd_ambiguous_pid",
		Message: "events of AMD's driver were left out, because another process on the GPU has the same pid in its own namespace",
		Cure:    "start the job in the host's pid namespace, as with --pid=host",
	},
	record.SMIUnreadable: {
		Code: "kfd_unreadable", Message: "lines of AMD's driver were left out, because gtrace cannot tell whose they are", Cure: "use a newer gtrace",
	},
}

type loss struct {
	cause        uint64
	gpu          event.Agent
	count        event.Optional[uint64]
	since, until int64
}

func (d *Decoder) lose(l loss) {
	// A line that does not say whose it is has no part in a pair.
	if l.cause != record.SMIUnreadable {
		d.abandon(l.gpu)
	}
	why, known := causes[l.cause]
	if !known {
		why = record.NoteInfo{Code: "kfd_lost", Message: "events of AMD's driver were lost"}
	}
	since := min(l.since, l.until)
	e := d.process.NewFact(event.KindLost, why.Code, since)
	e.Count, e.HostDuration, e.Message, e.Cure = l.count, event.Some(l.until-since), why.Message, why.Cure
	e.Driver = &event.DriverEvent{Boottime: event.Some(since)}
	if l.gpu.ID != 0 {
		e.GPU, e.Driver.GPU = d.identify(l.gpu)
	}
	d.process.Emit(e)
}
