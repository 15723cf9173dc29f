package top

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/analyze"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

// Status is what the recording says of itself, beyond its events.
type Status struct {
	Processes, Failures int
	Lost                uint64
	Shed                []string
	Overhead            event.Optional[float64]
	// Idle holds for how long each process has made no progress. Events cannot say, since they wait for their ends.
	Idle map[event.ProcessID]time.Duration
	// NoStacks says that collections and the DataLoader are not watched.
	NoStacks bool
}

// A Frame is what is shown at one moment, on a screen of any size.
type Frame struct {
	title    string
	remarks  []remark
	sections []section
	// counters are tables of which a screen shows one, after the sections.
	counters []section
}

// A remark is some words beside a label, of which a screen shows up to a number of lines.
type remark struct {
	label, words string
	lines        int
}

// A section is a table that can be scrolled.
type section struct {
	name string
	// choice is set for a table of counters.
	choice  string
	columns []page.Column
	rows    [][]string
	// weight is its part of a screen's lines, and cutsLast says that its last column is words that may be cut.
	weight   int
	cutsLast bool
}

// Frame moves the Model on to a time, and returns what it then holds.
func (m *Model) Frame(now time.Time, status Status) *Frame {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.advance(now.UnixNano())
	w := m.window()
	overhead := ""
	if status.Overhead.OK {
		overhead = "overhead " + text.Percent(status.Overhead.Value)
	}
	f := &Frame{title: text.Join("  ", "gtrace top", now.Format(time.TimeOnly), text.Plural(uint64(status.Processes), "process"),
		fmt.Sprintf("last %.0f s", float64(w.to-w.from)/1e9), overhead, text.Count(status.Lost)+" lost")}
	f.remarks = slices.DeleteFunc([]remark{
		{"Straggler", m.stragglerWords(w), 3},
		{"Quiet", m.quietWords(status), 1},
		{"Shed", shedWords(status), 1},
		{"Lost", lossWords(w), 2},
		{"Warning", cmp.Or(m.warning, failureWords(status)), 2},
	}, func(r remark) bool { return r.words == "" })
	f.sections = slices.DeleteFunc([]section{m.rankSection(w, status), collectiveSection(w), kernelSection(w)},
		func(s section) bool { return len(s.rows) == 0 })
	f.counters = m.counters.sections()
	return f
}

func (m *Model) stragglerWords(w *window) string {
	findings := m.stragglers.findings()
	switch {
	case len(m.ranks) == 0:
		return ""
	case len(findings) > 1:
		return fmt.Sprintf("(1 of %d) %s", len(findings), text.WithCure(findings[0].Message, findings[0].Cure))
	case len(findings) == 1:
		return text.WithCure(text.Capitalized(findings[0].Message), findings[0].Cure)
	case m.stragglers.latest == nil:
		return "Not known yet."
	case len(w.collectives) == 0:
		return "Cannot tell: there are no collectives to compare the ranks by."
	case len(m.stragglers.latest.Latecomers) == 0:
		return "Cannot tell: no collective was seen on two ranks here."
	}
	for _, u := range m.stragglers.latest.CannotTell {
		if u.About == analyze.SingleDelay || u.About == analyze.LateCalls {
			return text.Sentence(text.Capitalized(u.Message))
		}
	}
	return "None found."
}

func shedWords(status Status) string {
	if len(status.Shed) == 0 {
		return ""
	}
	return text.Capitalized(strings.Join(status.Shed, ", ")) + ": raise --max-overhead."
}

func failureWords(status Status) string {
	if status.Failures == 0 {
		return ""
	}
	return text.Plural(uint64(status.Failures), "process") + " could not be given all their probes: gtrace check says why."
}

func lossWords(w *window) string {
	var words []string
	for _, l := range slices.SortedFunc(maps.Keys(w.losses), func(a, b loss) int { return cmp.Compare(a.message, b.message) }) {
		what := text.Plural(w.losses[l].calls, "gap")
		if l.counted {
			what = text.Plural(w.losses[l].calls, "record")
		}
		words = append(words, text.WithCure(text.Join(": ", what, l.message), l.cure))
	}
	return strings.Join(words, " ")
}

// rate has three digits, or all of a large number's.
func rate(perSecond float64) string {
	if perSecond >= 100 || perSecond == 0 {
		return text.Count(uint64(perSecond + 0.5))
	}
	return fmt.Sprintf("%.1f", perSecond)
}
