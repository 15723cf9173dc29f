package xputimer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/export/internal/shed"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/gputime"
	"github.com/gtrace/gtrace/internal/text"
)

// maxListed is how many renumbered processes a remark names.
const maxListed = 4

// A tally counts where the files differ from the trace.
type tally struct {
	unmeasured                                       map[event.Kind]uint64
	observed, fused, ofIdle, unlisted, unnamed, lost uint64
	// bound is part of unmeasured, and loaders is not.
	bound, loaders uint64
	files, empty   int
	renumbered     []*timeline
	missing        gputime.Missing
	shed           shed.Groups
}

func (t *tally) leaveOut(e *event.Event) {
	if e.Kind == event.KindRange && e.Name == event.DataLoader {
		t.loaders++
		return
	}
	if e.Span.Timing == event.Bound {
		t.bound++
	}
	t.leaveOutMany(e.Kind, 1)
}

func (t *tally) leaveOutMany(kind event.Kind, count uint64) {
	if count == 0 {
		return
	}
	if t.unmeasured == nil {
		t.unmeasured = map[event.Kind]uint64{}
	}
	t.unmeasured[kind] += count
}

// Empty reports whether Close wrote no file.
func (w *Writer) Empty() bool { return w.tally.files == 0 }

// Remarks says, after Close, what the files lack and where they are not to be taken at their word.
func (w *Writer) Remarks() (remarks []string) {
	t := &w.tally
	add := func(count uint64, noun, format string) {
		if count > 0 {
			remarks = append(remarks, fmt.Sprintf(format, text.Plural(count, noun)))
		}
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(t.unmeasured)) {
		noun := kind.String()
		if kind == event.KindGC {
			noun = "garbage collection"
		}
		kinds = append(kinds, text.Plural(t.unmeasured[kind], noun))
	}
	if t.loaders > 0 {
		kinds = append(kinds, text.Plural(t.loaders, "DataLoader span"))
	}
	if kinds != nil {
		remarks = append(remarks, "left out, with no measured duration: "+strings.Join(kinds, ", "))
	}
	if t.bound > 0 {
		remarks = append(remarks, "GPU work is missing since it has only a bound, between its launch and a later wait, "+
			"which is all that NVIDIA's libraries give from outside; a Perfetto trace shows it")
		if t.missing.NeedsAgent() {
			remarks = append(remarks, "for GPU times, "+gputime.AgentCure)
		}
	}
	add(t.observed, "record", "estimated from the host, and so named (observed) and without TFLOPS or bandwidth: %s")
	add(t.fused, "collective", "left out, since the record of the first in the same kernel has the time: %s")
	add(t.ofIdle, "host span", "left out, from processes that made no GPU call: %s")
	add(t.unlisted, "record", "left out, from processes beyond the first "+text.Count(maxTimelines)+": %s; cut the trace with --ranks")
	add(t.unnamed, "record", "named "+otherNames+": %s; cut the trace with --ranks, --from or --to")
	add(t.lost, "record", "the trace itself is incomplete: %s lost")
	remarks = append(remarks, t.shed.Remarks()...)
	if t.files > 0 {
		add(uint64(t.empty), "process", "no file for %s with nothing measured, so the reader's --groups would pick wrong ranks")
	}
	var numbers []string
	for _, line := range t.renumbered[:min(len(t.renumbered), maxListed)] {
		numbers = append(numbers, fmt.Sprintf("pid %d is rank %d", line.ID.PID, line.number))
	}
	if more := len(t.renumbered) - len(numbers); more > 0 {
		numbers = append(numbers, "and "+text.Count(uint64(more))+" more")
	}
	if numbers != nil {
		remarks = append(remarks, "numbered for want of a world rank of their own: "+strings.Join(numbers, ", "))
	}
	return remarks
}
