package rolling

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/text"
)

// A Window is an unbroken run of segments. It stays as it is while the Buffer moves on.
type Window struct {
	segments []*segment
	// earlier has the processes that were attached before it, and notes what was said of no process.
	earlier map[uint32]process
	notes   notes
	// missingBefore and missingAfter are the times for which there was no room.
	missingBefore, missingAfter time.Duration
}

// window returns the run around a segment, from Keep before a time on.
func (b *Buffer) window(around uint64, at int64) *Window {
	w := &Window{segments: slices.Clone(b.runAround(around)), earlier: map[uint32]process{}, notes: slices.Clone(b.ledger.notes)}
	first := w.segments[0]
	for handle, p := range b.ledger.processes {
		if p.definedIn < first.number && (p.endedIn == 0 || p.endedIn >= first.number) {
			w.earlier[handle] = process{info: p.info, notes: slices.Clone(p.notes)}
		}
	}
	if first.number > 1 {
		w.missingBefore = time.Duration(first.from-at) + b.options.Keep
	}
	w.missingAfter = time.Duration(b.ledger.now - w.last().to)
	return w
}

func (w *Window) last() *segment { return w.segments[len(w.segments)-1] }

// Capture returns the pieces of a whole capture, which reads as if its trace had lasted for just the
// window. Most are shared with the Buffer, and must not be changed.
func (w *Window) Capture() ([][]byte, error) {
	packer, err := capture.NewPacker()
	if err != nil {
		return nil, err
	}
	first, last := w.segments[0], w.last()
	pieces := [][]byte{capture.Header(), packAt(packer, first.from, first.toUnix, w.opening())}
	lostBefore := map[uint32]uint64{}
	for _, s := range slices.Backward(w.segments) {
		maps.Copy(lostBefore, s.lostBefore)
	}
	for _, s := range w.segments {
		packed := s.packed
		if s.hasHistory {
			if packed, err = w.withoutHistory(packer, packed, lostBefore); err != nil {
				return nil, err
			}
		}
		pieces = append(pieces, packed)
	}
	end := record.New(record.Envelope{Kind: record.End, Time: last.to}, nil, nil)
	return append(pieces, packAt(packer, last.to, last.toUnix, end)), nil
}

// packAt makes a segment that starts as the recorder's do.
func packAt(packer *capture.Packer, at, toUnix int64, records []byte) capture.Segment {
	start := record.New(record.Envelope{Kind: record.Clock, Time: at}, record.Fields{record.ClockUnix: uint64(at + toUnix)}, nil)
	for source := range record.Sources {
		start = append(start, record.New(record.Envelope{Kind: record.Watermark, Source: source}, nil, nil)...)
	}
	return packer.Pack(append(start, records...), time.Unix(0, at+toUnix), time.Unix(0, at+toUnix))
}

// opening defines the earlier processes as attached at the window's start, since a decoder goes by the
// first definition, and restates the notes that still hold.
func (w *Window) opening() (records []byte) {
	first := w.segments[0]
	add := func(kind record.Kind, handle uint32, tail []byte) {
		records = append(records, record.New(record.Envelope{Kind: kind, Process: handle, Time: first.from}, nil, tail)...)
	}
	restate := func(handle uint32, all notes) {
		for _, n := range all {
			if n.in < first.number && stillHolds(n) {
				add(record.Note, handle, n.tail)
			}
		}
	}
	for _, handle := range slices.Sorted(maps.Keys(w.earlier)) {
		p := w.earlier[handle]
		p.info.Attached = max(p.info.Attached, first.from)
		info, _ := json.Marshal(p.info) // strings and integers always encode
		add(record.DefineProcess, handle, info)
		restate(handle, p.notes)
	}
	restate(0, w.notes)
	if w.missingBefore > 0 {
		add(record.Note, 0, noRoom("dump_starts_late", "first", w.missingBefore))
	}
	if w.missingAfter > 0 {
		add(record.Note, 0, noRoom("dump_ends_early", "last", w.missingAfter))
	}
	return records
}

func noRoom(code, which string, missing time.Duration) []byte {
	return record.NoteInfo{
		Code:    code,
		Message: fmt.Sprintf("there was no room in memory for the %s %s of this dump", which, text.Duration(int64(missing))),
		Cure:    "give gtrace watch a larger --keep-bytes",
	}.Encode()
}

var namedPID = regexp.MustCompile(`\bpid (\d+)`)

// stillHolds leaves out a note about one moment, and one about a pid that is gone.
func stillHolds(n note) bool {
	var info record.NoteInfo
	if json.Unmarshal(n.tail, &info) != nil || info.Code == "process_missed" || info.Code == "agent_not_awake" {
		return false
	}
	pid := namedPID.FindStringSubmatch(info.Message)
	if pid == nil {
		return true
	}
	_, err := os.Stat("/proc/" + pid[1])
	return err == nil
}

// withoutHistory rewrites the records that count from the attach, or reach back before the window.
func (w *Window) withoutHistory(packer *capture.Packer, s capture.Segment, lostBefore map[uint32]uint64) (capture.Segment, error) {
	records, err := packer.Unpack(s)
	if err != nil {
		return nil, err
	}
	rewritten := make([]byte, 0, len(records))
	for len(records) > 0 {
		var r record.Record
		if r, records, err = record.Next(records); err != nil {
			return nil, err
		}
		lostSince := func(total record.Field) record.Fields {
			return record.Fields{total: r.OrZero(total) - min(r.OrZero(total), lostBefore[r.Process()])}
		}
		switch _, isEarlier := w.earlier[r.Process()]; {
		case r.Kind() == record.Gap:
			r = withFields(r, record.Fields{record.GapSince: max(r.OrZero(record.GapSince), uint64(w.segments[0].from))})
		case isEarlier && r.Kind() == record.Lost:
			r = withFields(r, lostSince(record.LostTotal))
		case isEarlier && r.Kind() == record.Detach:
			// The hits and their cost are not known for a part of the trace.
			r = withFields(r, lostSince(record.DetachLostTotal))
		}
		rewritten = append(rewritten, r...)
	}
	first, last := s.Times()
	return packer.Pack(rewritten, first, last), nil
}

func withFields(r record.Record, fields record.Fields) record.Record {
	return record.New(record.Envelope{
		Kind: r.Kind(), Source: r.Source(), Call: r.Call(), Process: r.Process(), Thread: r.Thread(), Time: r.Time(),
	}, fields, r.Tail())
}
