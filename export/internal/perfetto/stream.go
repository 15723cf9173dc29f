package perfetto

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

type streamKey struct {
	process     uint64
	gpu, stream string
}

// A stream is the row for the kernels, copies, memsets and graph replays of one stream.
type stream struct {
	streamKey
	owner *process
	row   flatRow
	// pending is the work that will be drawn as one slice once no more can join it.
	pending batch
}

// drawStreamWork draws a kernel, a copy, a memset or a graph replay on both the host and the GPU.
func (w *Writer) drawStreamWork(p *process, e *event.Event) {
	if e.Replayed {
		p.sawNode(e)
	}
	if isBareReplay(e) && e.Time <= p.latestReplay {
		w.enc.args.set(e, &shownByTrack)
		w.drawCall(p, e, replayFlow(p, e))
		return
	}
	key := streamKey{p.uuid, e.GPU, e.Stream}
	s, isNew := w.streams.get(key)
	if isNew {
		name := joinName("GPU stream "+cmp.Or(e.Stream, "unknown"), e.GPU)
		*s = stream{streamKey: key, owner: p, row: flatRow{name: text.Valid(name), parent: p.uuid}}
	}
	// Several replays may come before the nodes of the first.
	awaitsNodes := p.latestReplay != 0 && s.pending.isBareReplays() && e.Span.Timing == event.Device
	if !s.pending.admits(&e.Span) && !awaitsNodes {
		w.drawPending(s)
	}

	w.enc.args.set(e, &shownByTrack)
	if e.Span.Timing == event.Untimed || e.Span.Timing == event.Bound {
		// An arrow ends where its slice starts, so only the earliest launch can have one. A flow
		// that a still earlier launch replaces has no end, and is not drawn.
		var flow uint64
		if s.pending.empty() {
			s.pending.begin(e)
		}
		if s.pending.empty() || e.Time < s.pending.firstLaunch {
			flow = w.newLaunchFlow(e)
			s.pending.firstLaunch, s.pending.flow = e.Time, flow
		}
		s.pending.add(e)
		if isBareReplay(e) {
			p.replayStream, flow = s, replayFlow(p, e)
		}
		if hasOwnCall(e) {
			w.drawCall(p, e, flow)
		}
		return
	}

	span := slice{start: e.Span.Start, end: e.Span.End(), kind: e.Kind, name: nameOf(e)}
	if hasOwnCall(e) {
		span.flowEnd = w.newLaunchFlow(e)
		w.drawCall(p, e, span.flowEnd)
	} else if e.Replayed {
		span.flow = replayFlow(p, e)
	}
	if e.Span.Timing == event.Observed {
		span.mark = markObserved
	}
	p.slices++
	s.row.draw(w.enc, &span)
}

// isBareReplay reports whether e is a replay without a span. Its nodes may come before or after it.
func isBareReplay(e *event.Event) bool {
	return e.Kind == event.KindGraph && e.Span.Timing == event.Untimed
}

// sawNode takes back the claim that the node's replay was not seen to end.
func (p *process) sawNode(e *event.Event) {
	p.latestReplay = max(p.latestReplay, e.Time)
	if s := p.replayStream; s != nil && s.pending.isBareReplays() && s.pending.end <= e.Time {
		s.pending.reset()
		p.replayStream = nil
	}
}

// drawPending overwrites the encoder's arguments.
func (w *Writer) drawPending(s *stream) {
	b := &s.pending
	if b.empty() {
		return
	}
	if b.isBareReplays() && (s.owner.hasQueues || b.end <= s.owner.latestReplay) {
		// The kernels of a replay are on their queues or streams, each with its own span.
		b.reset()
		return
	}
	w.enc.args.reset()
	if s.gpu != "" {
		w.enc.args.String(event.KeyGPU, s.gpu)
	}
	if s.stream != "" {
		w.enc.args.String(event.KeyStream, s.stream)
	}
	b.appendArgs(&w.enc.args)
	w.label = b.appendLabel(w.label[:0])
	span := slice{start: b.start, end: b.end, label: w.label}
	if b.firstLaunch <= b.start {
		span.flowEnd = b.flow
	}
	s.owner.slices++
	s.row.draw(w.enc, &span)
	b.reset()
}
