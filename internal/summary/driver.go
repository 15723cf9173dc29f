package summary

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/stall"
	"github.com/gtrace/gtrace/internal/text"
)

// driverTotals sums the events of AMD's driver that have one cause.
type driverTotals struct {
	Count uint64 `json:"count"`
	// Bytes leaves out those that Failed or were Unfinished.
	Bytes       uint64 `json:"bytes,omitzero"`
	Nanoseconds int64  `json:"duration_ns,omitzero"`
	Failed      uint64 `json:"failed,omitzero"`
	Unfinished  uint64 `json:"unfinished,omitzero"`
	StartUnseen uint64 `json:"start_unseen,omitzero"`
}

type driverReport struct {
	Name      string `json:"name"`
	Direction string `json:"direction,omitempty"`
	Trigger   string `json:"trigger,omitempty"`
	driverTotals
}

func (d driverReport) cause() stall.Cause {
	return stall.Cause{Name: d.Name, Direction: d.Direction, Trigger: d.Trigger}
}

func (s *Summary) addDriverEvent(e *event.Event, p *process) {
	t := s.driver.row(stall.CauseOf(e))
	t.Count++
	t.Bytes += stall.Bytes(e)
	if stall.Failed(e) {
		t.Failed++
	}
	switch {
	case e.Unfinished:
		t.Unfinished++
		t.Nanoseconds += e.HostDuration.Value
	case e.Driver != nil && e.Driver.StartUnseen:
		t.StartUnseen++
	default:
		t.Nanoseconds += e.Span.Duration
	}
	if stall.Is(e) {
		s.stalls.addStall(e, p)
	}
	if e.Name == event.Migrate {
		s.stalls.addMigration(e, p)
	}
	s.incidents.add(e, p)
}

func (r *report) addDriver(s *Summary) {
	for c, t := range s.driver.all {
		r.Driver = append(r.Driver, driverReport{text.Valid(c.Name), c.Direction, text.Valid(c.Trigger), *t})
	}
	slices.SortStableFunc(r.Driver, func(a, b driverReport) int {
		return cmp.Or(descending(a.Nanoseconds, b.Nanoseconds), descending(a.Count, b.Count))
	})
}

func (v *view) driverTable() {
	causes, title := top(v, "Driver events", v.Driver)
	var rows [][]string
	for _, d := range causes {
		rows = append(rows, []string{
			d.cause().String(), text.Count(d.Count), unlessZero(d.Bytes, text.Size), unlessZero(d.Nanoseconds, text.Duration),
			unlessZero(d.Failed, text.Count), unlessZero(d.Unfinished+d.StartUnseen, text.Count),
		})
	}
	v.Table([]page.Column{page.Left(title), page.Right("count"), page.Right("bytes"), page.Right("time"), page.Right("failed"), page.Right("start or end only")}, rows)
}

func (v *view) failedMigrationRemark() string {
	var failed uint64
	for _, d := range v.Driver {
		if d.Name == event.Migrate {
			failed += d.Failed
		}
	}
	if failed == 0 {
		return ""
	}
	return text.Plural(failed, "migration") + " failed."
}

func unlessZero[T uint64 | int64](n T, format func(T) string) string {
	if n == 0 {
		return ""
	}
	return format(n)
}
