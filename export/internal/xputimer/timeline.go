package xputimer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// maxTimelines bounds the open files, and with flushSize the memory of their buffers.
	maxTimelines = 1 << 14
	flushSize    = 4 << 10
	// rankLimit is the first rank that the five digits of a file's name cannot hold.
	rankLimit = 100_000
)

// A timeline is the records of one process. A serialized message can be appended to, so they are
// written as they come.
type timeline struct {
	event.Process
	usesGPU bool
	// unlisted is set for a process that found the table full, and so gets no file.
	unlisted bool
	records  uint64
	pending  message
	file     File
	names    map[name]*nameCount
	codes    uint64
	number   int
	siblings siblings
	// latestReplay is the Time of the latest replay whose nodes were seen. bareReplays counts those
	// since that had no span.
	latestReplay int64
	bareReplays  uint64
}

func (w *Writer) timelineOf(e *event.Event) *timeline {
	t := w.timelines[e.Process.ID]
	if t == nil {
		t = &timeline{Process: *e.Process, unlisted: len(w.timelines) >= maxTimelines}
		if !t.unlisted {
			t.names = map[name]*nameCount{}
			w.timelines[t.ID] = t
		}
	}
	// An event that was held back may know less than those before it.
	if e.Process.WorldRank.OK {
		t.WorldRank = e.Process.WorldRank
	}
	return t
}

func (w *Writer) append(t *timeline, field protowire.Number, record message) {
	if w.record = record; t.unlisted {
		w.tally.unlisted++
		return
	}
	t.records++
	if t.pending = t.pending.nested(field, record); len(t.pending) >= flushSize {
		w.flush(t)
	}
}

func (w *Writer) flush(t *timeline) {
	if t.file == nil {
		t.file = w.newFile()
	}
	w.write(t.file, t.pending)
	t.pending = t.pending[:0]
}

// newFile, write and commit do nothing after an error.
func (w *Writer) newFile() File {
	if w.err != nil {
		return nil
	}
	file, err := w.create()
	w.fail(err)
	return file
}

func (w *Writer) write(file File, b []byte) {
	if w.err == nil {
		_, err := file.Write(b)
		w.fail(err)
	}
}

func (w *Writer) commit(file File, name string) {
	if w.err == nil {
		w.fail(file.CommitAs(name))
	}
}

func (w *Writer) endProcess(e *event.Event) {
	if w.timelines[e.Process.ID] != nil {
		w.dropIfIdle(w.timelineOf(e))
	}
}

// dropIfIdle forgets a launcher or a data worker, whose file the reader would take for a rank's.
func (w *Writer) dropIfIdle(t *timeline) {
	if t.usesGPU || t.WorldRank.OK {
		return
	}
	if t.file != nil {
		t.file.Abort()
	}
	w.tally.ofIdle += t.records
	for n := range t.names {
		w.namesSize -= n.size()
	}
	delete(w.timelines, t.ID)
}

// Close completes the files and gives them their names.
func (w *Writer) Close() error {
	if w.closed {
		return w.err
	}
	w.closed = true
	w.kernels.Flush()
	for _, t := range w.timelines {
		w.tally.leaveOutMany(event.KindGraph, t.bareReplays)
		w.dropIfIdle(t)
	}
	lines, world := w.numbered()
	fileName := func(t *timeline) string { return fmt.Sprintf("%05d-%05d.timeline", t.number, world) }
	for _, t := range lines {
		t.pending = t.pending.uint32(filePID, uint64(t.ID.PID)).uint(fileRank, uint64(t.number))
		w.flush(t)
	}
	// The reader fails on a timeline without its meta file, and ignores the reverse.
	for _, t := range lines {
		meta := w.newFile()
		w.write(meta, t.meta())
		w.commit(meta, fileName(t)+".meta")
	}
	for _, t := range lines {
		w.commit(t.file, fileName(t))
	}
	w.tally.files = len(lines)
	return w.err
}

// numbered returns the timelines that have records, since the reader fails on an empty one. Each is
// numbered by its world rank. One that has none, or a taken one, gets a number beyond the world.
func (w *Writer) numbered() (lines []*timeline, world int) {
	all := slices.SortedFunc(maps.Values(w.timelines), func(s, t *timeline) int {
		a, b := s.ID, t.ID
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Start, b.Start), cmp.Compare(a.PID, b.PID), cmp.Compare(a.Execs, b.Execs))
	})
	taken := map[int]bool{}
	var unranked []*timeline
	for _, t := range all {
		rank := t.WorldRank.Value
		fits := t.WorldRank.OK && rank >= 0 && rank < rankLimit
		if fits {
			world = max(world, rank+1, min(w.largestComm, rankLimit))
		}
		switch {
		case t.records == 0:
			w.tally.empty++
			continue
		case fits && !taken[rank]:
			t.number, taken[rank] = rank, true
		default:
			unranked = append(unranked, t)
		}
		lines = append(lines, t)
	}
	next := world
	for _, t := range unranked {
		for taken[next%rankLimit] {
			next++
		}
		t.number, taken[next%rankLimit] = next%rankLimit, true
		world = max(world, t.number+1)
	}
	w.tally.renumbered = unranked
	return lines, world
}
