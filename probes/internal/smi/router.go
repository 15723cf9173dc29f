//go:build linux

package smi

import (
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/smi"
	"github.com/gtrace/gtrace/probes/internal/kernel"
)

// settleInterval is how often the lines that were left out are summed up in a record.
const settleInterval = 250 * time.Millisecond

// A router sends each line to the process that it concerns, and nobody else's to the capture.
type router struct {
	out      sink
	census   *census
	machine  outlet
	followed []*followed
	// blind says that gtrace does not see the host's pids, and has yet to say so.
	blind bool
}

type followed struct {
	*process
	outlet
}

func newRouter(out sink, proc string) *router {
	c := newCensus(proc)
	return &router{out: out, census: c, machine: outlet{out: out}, blind: !c.seesHost()}
}

func (r *router) run(work <-chan func()) {
	tick := time.NewTicker(settleInterval)
	defer tick.Stop()
	for {
		select {
		case do, open := <-work:
			if !open {
				r.eachOutlet((*outlet).close)
				return
			}
			do()
		case <-tick.C:
			r.eachOutlet(func(o *outlet) { o.settle() })
		}
	}
}

func (r *router) eachOutlet(do func(*outlet)) {
	do(&r.machine)
	for _, f := range r.followed {
		do(&f.outlet)
	}
}

func (r *router) follow(handle uint32, p *process) {
	if i := slices.IndexFunc(r.followed, func(f *followed) bool { return f.pid == p.pid }); i >= 0 {
		if r.followed[i].handle == handle {
			return
		}
		r.forget(r.followed[i].handle) // the image from before an exec
	}
	r.followed = append(r.followed, &followed{p, outlet{out: r.out, handle: handle}})
	// The first census reads every process, which is better done before a storm than during it.
	r.census.update(kernel.Now())
}

func (r *router) forget(handle uint32) {
	if i := slices.IndexFunc(r.followed, func(f *followed) bool { return f.handle == handle }); i >= 0 {
		r.followed[i].close()
		r.followed = slices.Delete(r.followed, i, i+1)
	}
}

// take routes what one read gave.
func (r *router) take(s *stream, piece []byte, now int64) {
	s.read, s.readBefore = now, s.read
	s.splitter.Split(piece, func(text string) { r.route(s, text) })
	if s.wasFull(len(piece)) {
		r.lose(s, record.SMIFull, event.Optional[uint64]{})
	}
}

func (r *router) route(s *stream, text string) {
	switch l := s.parser.Parse(text); {
	case l.Kind == smi.Dropped: // of gtrace's own buffer, whatever its pid
		r.lose(s, record.SMIDropped, l.Count)
	case l.Time.OK:
		r.routeByProcess(s, text, l.PID)
	case l.Kind == smi.ThermalThrottle || l.Kind == smi.PreReset || l.Kind == smi.PostReset:
		r.machine.line(s, text)
	case l.Kind != smi.Unknown:
		r.routeByThread(s, text, l.TID)
	case strings.TrimSpace(text) != "":
		r.machine.leaveOut(record.SMIUnreadable, s.read)
	}
}

func (r *router) routeByProcess(s *stream, text string, number int) {
	var ours []*followed
	for _, f := range r.followed {
		if f.goesBy(number) {
			ours = append(ours, f)
		}
	}
	if len(ours) == 0 {
		r.noteIfBlind()
		return
	}
	owners := len(ours)
	if rivals := r.rivals(number, ours, s.read); owners > 1 || len(rivals) > 0 {
		// Containers often have the same pids, and seldom the same GPUs.
		elsewhere := func(p *process) bool { return !r.census.mayUse(p, s.Address, s.read) }
		ours = slices.DeleteFunc(ours, func(f *followed) bool { return elsewhere(f.process) })
		owners = len(ours) + len(slices.DeleteFunc(rivals, elsewhere))
	}
	for _, f := range ours {
		if owners == 1 {
			f.line(s, text)
		} else {
			f.leaveOut(record.SMIAmbiguous, s.read)
		}
	}
}

// rivals returns the other users of ROCm that go by a number.
func (r *router) rivals(number int, ours []*followed, now int64) (rivals []*process) {
	for _, p := range r.census.called(number, now) {
		if !slices.ContainsFunc(ours, func(f *followed) bool { return f.pid == p.pid }) && r.census.usesROCm(p, now) {
			rivals = append(rivals, p)
		}
	}
	return rivals
}

func (r *router) routeByThread(s *stream, text string, tid int) {
	for _, f := range r.followed {
		if r.census.hasThread(f.process, tid) {
			f.line(s, text)
			return
		}
	}
	r.noteIfBlind()
}

// lose reports a loss in a GPU's stream once, and tells each process that may have had a part in it.
func (r *router) lose(s *stream, cause uint64, count event.Optional[uint64]) {
	if len(r.followed) == 0 {
		return
	}
	fields := s.fields()
	fields[record.SMICause], fields[record.SMISince] = cause, uint64(s.readBefore)
	if count.OK {
		fields[record.SMICount] = count.Value
	}
	r.machine.send(record.SMILoss, fields, "")
	for _, f := range r.followed {
		if f.sequence > 0 {
			f.send(record.SMIBreak, s.fields(), "")
		}
	}
}

func (r *router) noteIfBlind() {
	if r.blind && len(r.followed) > 0 {
		r.blind = false
		r.note(record.NoteInfo{
			Code:    "kfd_pid_namespace",
			Message: "AMD's driver reported events under pids that are not traced; they may be the job's, since gtrace cannot see the host's pids",
			Cure:    "run gtrace in the host's pid namespace, as with --pid=host",
		})
	}
}

func (r *router) noteDeaf(err error) {
	r.note(record.NoteInfo{
		Code: "kfd_stream", Message: "events of AMD's driver are missing: " + err.Error(),
		Cure: "run gtrace on the host, or give its container every GPU of the job",
	})
}

func (r *router) note(note record.NoteInfo) {
	r.out.Post(record.Note, 0, nil, note.Encode())
}
