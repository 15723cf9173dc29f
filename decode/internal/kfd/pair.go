package kfd

import (
	"cmp"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/smi"
)

const (
	// maxOpen is far above the driver's handful of workers and causes of eviction.
	maxOpen = 1 << 12
	// patience is longer than any migration. Older drivers report no end for one that fails.
	patience = int64(time.Minute)
)

var unmatchedNote = record.NoteInfo{
	Code: "kfd_unmatched",
	Message: "some of the driver's events lack a start or an end, and so a duration: they were under way as the trace began, " +
		"they failed on a driver that does not say so, or the driver dropped lines, as it does without a word",
}

// A pairKey is what a start and its end have in common.
type pairKey struct {
	name, trigger  string
	gpu, from      event.Agent
	address, bytes uint64
	resetNumber    uint64
}

func keyOf(r report) pairKey {
	switch name := eventNames[r.Kind]; name {
	case event.QueueEviction, event.RestoreRescheduled:
		return pairKey{name: event.QueueEviction, gpu: r.gpu()}
	default:
		return pairKey{name, r.Trigger, r.gpu(), r.From, r.Address.Value, r.Bytes.Value, r.Count.Value}
	}
}

type start struct {
	report
	serial uint64
}

func (d *Decoder) begin(r report) {
	key := keyOf(r)
	// Evictions are counted, and nest. Anything else holds a lock on its range, so the last one has ended.
	if len(d.open[key]) > 0 && r.Kind != smi.QueueEviction {
		earlier, _ := d.pop(key)
		d.emitUnfinished(earlier, false)
	}
	if d.opened == maxOpen {
		d.giveUp(false, func(s start) bool { return s.serial <= d.serial-maxOpen/2 })
	}
	d.serial++
	d.opened++
	d.open[key] = append(d.open[key], start{r, d.serial})
}

// pop takes the innermost start, since a restore does not say which eviction it undoes.
func (d *Decoder) pop(key pairKey) (_ report, found bool) {
	starts := d.open[key]
	if len(starts) == 0 {
		return report{}, false
	}
	last := len(starts) - 1
	if d.open[key] = starts[:last]; last == 0 {
		delete(d.open, key)
	}
	d.opened--
	return starts[last].report, true
}

func (d *Decoder) end(r report) {
	began, found := d.pop(keyOf(r))
	if found && began.at > r.at { // a log that goes on after a reboot
		d.emitUnfinished(began, false)
		found = false
	}
	if !found {
		began = r
		d.process.Note(unmatchedNote)
	}
	e := d.newEvent(began)
	e.Driver.Outcome, e.Driver.StartUnseen = r.Outcome, !found
	e.Driver.Error = event.Optional[int64]{Value: r.Error, OK: r.Error != 0}
	e.Message = cmp.Or(e.Message, r.Text)
	switch {
	case found && r.Time.OK:
		e.Span = event.Span{Timing: event.Observed, Start: began.at, Duration: r.at - began.at}
	case found && r.live:
		e.HostDuration = event.Some(r.at - began.at)
	}
	d.process.Emit(e)
	if r.Kind == smi.MigrateEnd && r.Error == 0 {
		d.countMigration(r, began.at)
	}
}

// emitUnfinished gives a duration only to what may still be going on.
func (d *Decoder) emitUnfinished(r report, goingOn bool) {
	e := d.newEvent(r)
	e.Unfinished = true
	if !goingOn {
		d.process.Note(unmatchedNote)
	} else if r.Time.OK || r.live {
		e.HostDuration = event.Some(max(d.process.Now()-r.at, 0))
	}
	d.process.Emit(e)
}

// giveUp emits the starts that match, in the order in which they came.
func (d *Decoder) giveUp(goingOn bool, match func(start) bool) {
	var matched []start
	for key, starts := range d.open {
		d.open[key] = slices.DeleteFunc(starts, func(s start) bool {
			if match(s) {
				matched = append(matched, s)
				return true
			}
			return false
		})
		if len(d.open[key]) == 0 {
			delete(d.open, key)
		}
	}
	d.opened -= len(matched)
	slices.SortFunc(matched, func(a, b start) int { return cmp.Compare(a.serial, b.serial) })
	for _, s := range matched {
		d.emitUnfinished(s.report, goingOn)
	}
}

// abandon gives up the starts from one GPU's stream, or from all for the zero Agent. After a loss,
// the next end that fits may belong to a later start.
func (d *Decoder) abandon(stream event.Agent) {
	d.giveUp(false, func(s start) bool { return stream.ID == 0 || s.stream == stream })
}

// Sweep lets go of the migrations and page faults whose end will not come.
func (d *Decoder) Sweep() {
	d.giveUp(false, func(s start) bool {
		return (s.Kind == smi.MigrateStart || s.Kind == smi.PageFaultStart) && d.process.Now()-s.at > patience
	})
}

// End emits what is pending.
func (d *Decoder) End() {
	d.Sweep()
	d.giveUp(true, func(start) bool { return true })
}
