package decode

import (
	"fmt"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// shedPiece is how long a live reader may have to wait for word of probes that are out.
const shedPiece = time.Second

// A shedder is a library that has more to do than Cancel when some groups of probes are taken out.
type shedder interface {
	Shed(record.Groups)
}

// cancelledBy lists the libraries that are all of one group.
var cancelledBy = map[record.Library]record.Group{
	record.OfNVTX: record.Ranges, record.OfMath: record.Products, record.OfProfiler: record.Profiler,
}

// shedding is what has been said of the groups that are out.
type shedding struct {
	groups        record.Groups
	serial, limit uint64
	// since is the start of the time that has had no event yet.
	since int64
}

func (p *process) shed(r record.Record) {
	s := &p.shedding
	if r.OrZero(record.ShedSerial) <= s.serial {
		return
	}
	groups := record.Groups(r.OrZero(record.ShedGroups)) &^ record.Kept.Set()
	if groups != s.groups {
		p.reportShed(0)
		s.since = r.Time()
	}
	gone := groups &^ s.groups
	s.groups, s.serial, s.limit = groups, r.OrZero(record.ShedSerial), r.OrZero(record.ShedLimit)
	p.SetShed(groups, r.OrZero(record.ShedHasPlans) != 0)
	for of, l := range p.libraries {
		if library, ok := l.(shedder); ok {
			library.Shed(gone)
		} else if gone.Has(cancelledBy[record.Library(of)]) {
			l.Cancel()
		}
	}
}

// reportShed emits the time for which probes have been out, if it is longer than least.
func (p *process) reportShed(least time.Duration) {
	s := &p.shedding
	duration := p.WatchedSince(s.since)
	if s.groups == 0 || duration <= int64(least) {
		return
	}
	names := s.groups.Names()
	e := p.NewFact(event.KindLost, event.ShedName(names), s.since)
	e.HostDuration = event.Some(duration)
	e.Message = fmt.Sprintf("the probes of %s were shed to keep the overhead under %g%%", strings.Join(names, ", "), float64(s.limit)/1e4)
	e.Cure = "raise --max-overhead"
	s.since += duration
	p.Emit(e)
}
