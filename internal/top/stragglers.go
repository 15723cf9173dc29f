package top

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/analyze"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
)

// verdictInterval is half of the time that each verdict is about.
const verdictInterval = int64(4 * time.Second)

// stragglers compares the ranks in windows that overlap by half.
type stragglers struct {
	older, newer *analyze.Analysis
	due          int64
	// latest is nil until the first window has ended.
	latest *analyze.Result
}

func newStragglers(now int64) stragglers {
	return stragglers{older: analyze.New(), newer: analyze.New(), due: now + verdictInterval}
}

func (s *stragglers) add(e *event.Event) {
	s.older.Add(e)
	s.newer.Add(e)
}

func (s *stragglers) advance(now int64) {
	if now >= s.due {
		// Frames come about once a second, and one that is a moment early must not miss its verdict.
		s.latest, s.older, s.newer, s.due = s.older.Finish(), s.newer, analyze.New(), now+verdictInterval-slotLength
	}
}

// findings leaves out idle GPUs, which the ranks' table shows.
func (s *stragglers) findings() []finding.Finding {
	if s.latest == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.latest.Findings), func(f finding.Finding) bool { return f.Kind == "idle" })
}
