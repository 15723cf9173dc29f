package top

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// maxCounters is above those of eight GPUs with 32 virtual ones each.
	maxCounters = 1 << 13
	// firstGap stands for the time between samples until there are two.
	firstGap = int64(time.Minute)
	// ofProcesses is the choice of each process's counters. No virtual GPU has this id.
	ofProcesses = "Processes"
)

// counters holds the latest of each of the GPUs' counters. A key is a sample with no value.
type counters map[counter.Sample]*latest

type latest struct {
	value float64
	// at is when it was read, and gap the time since the one before.
	at, gap int64
}

func (c counters) add(e *event.Event) {
	if !counter.IsPolled(e) {
		return
	}
	key := counter.Sample{Name: e.Name, Unit: e.Unit, GPU: e.GPU, VGPU: e.VGPU}
	if e.Process != nil {
		key.PID = e.Process.ID.PID
	}
	at := e.Time + e.HostDuration.Value
	if known := c[key]; known != nil {
		known.value, known.at, known.gap = e.Value, at, at-known.at
	} else if len(c) < maxCounters {
		c[key] = &latest{value: e.Value, at: at, gap: firstGap}
	}
}

// expire forgets those that no longer come, such as a virtual GPU's that has gone.
func (c counters) expire(now int64) {
	maps.DeleteFunc(c, func(_ counter.Sample, l *latest) bool { return now-l.at > max(shownSlots*slotLength, 2*l.gap) })
}

// sections returns one for Global, one for each virtual GPU, and one for the processes.
func (c counters) sections() (sections []section) {
	byChoice := map[string][]counter.Sample{}
	for s, l := range c {
		choice := cmp.Or(s.VGPU, ofProcesses)
		s.Value = l.value
		byChoice[choice] = append(byChoice[choice], s)
	}
	for _, choice := range slices.SortedFunc(maps.Keys(byChoice), processesLast) {
		title := "vGPU " + choice
		if choice == counter.Global || choice == ofProcesses {
			title = text.Capitalized(choice)
		}
		s := section{name: "counters", choice: choice, columns: counter.Columns(title), weight: 1, cutsLast: true}
		for _, row := range counter.Rows(byChoice[choice]) {
			cells := row.Cells()
			if choice != ofProcesses {
				cells[0] = row[0].GPU
			}
			s.rows = append(s.rows, cells)
		}
		sections = append(sections, s)
	}
	return sections
}

func processesLast(a, b string) int {
	last := map[string]int{ofProcesses: 1}
	return cmp.Or(last[a]-last[b], counter.CompareIDs(a, b))
}

// showing returns the Frame with one table of counters: that of a choice, or else the first.
func (f *Frame) showing(choice string) *Frame {
	if len(f.counters) == 0 {
		return f
	}
	shown := *f
	shown.sections = append(slices.Clone(f.sections), f.counters[f.indexOf(choice)])
	return &shown
}

func (f *Frame) indexOf(choice string) int {
	return max(slices.IndexFunc(f.counters, func(s section) bool { return s.choice == choice }), 0)
}

// choiceAfter returns the choice that is some steps on, round the end.
func (f *Frame) choiceAfter(choice string, steps int) string {
	if len(f.counters) == 0 {
		return choice
	}
	return f.counters[(f.indexOf(choice)+steps+len(f.counters))%len(f.counters)].choice
}
