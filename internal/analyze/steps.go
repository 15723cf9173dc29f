package analyze

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxLandmarks = 1 << 11
	leastPeriods = 3
)

var stepName = regexp.MustCompile(`(?i)^(profiler|train(ing)?[_ ]?)?(step|iter(ation)?)$`)

// steps finds the job's period on one rank, since all go in step. It is the longest with which
// many different calls recur: each layer has more, and a log line every few steps has only a few.
type steps struct {
	rank      *rank
	landmarks map[landmarkKey]*landmark
}

type landmarkKey struct {
	kind        event.Kind
	name, frame string
	bytes, comm uint64
	grid        [3]uint32
}

type landmark struct {
	landmarkKey
	stack                []string
	first, last, longest int64
	count                int
	onDevice             bool
}

func (s *steps) add(r *rank, e *event.Event) {
	if s.rank == nil && r.works {
		s.rank, s.landmarks = r, map[landmarkKey]*landmark{}
	}
	if s.rank != r {
		return
	}
	key := landmarkKey{kind: e.Kind, name: e.Name, bytes: e.Bytes.Value, grid: e.Grid}
	if e.Kind == event.KindRange {
		key.name = strings.TrimRight(e.Name, "0123456789#_-: ")
	}
	if e.Comm != nil {
		key.comm = e.Comm.Handle
	}
	if len(e.Stack) > 0 {
		key.frame = e.Stack[0]
	}
	l := s.landmarks[key]
	if l == nil && len(s.landmarks) < maxLandmarks {
		l = &landmark{landmarkKey: key, stack: e.Stack, onDevice: e.Span.Timing == event.Device}
		s.landmarks[key] = l
	}
	switch {
	case l == nil:
	case !l.onDevice:
		l.add(e.Time)
	case e.Span.Timing == event.Device:
		l.add(e.Span.Start)
	}
}

// skip leaves out the time between two captures.
func (s *steps) skip(r *rank, gap int64) {
	for _, l := range s.landmarks {
		if s.rank == r && l.first != 0 {
			l.first, l.last = l.first+gap, l.last+gap
		}
	}
}

func (l *landmark) add(time int64) {
	if l.first == 0 {
		l.first, l.last = time, time
	} else if time > l.last {
		l.last, l.longest, l.count = time, max(l.longest, time-l.last), l.count+1
	}
}

// Step is the job's period.
type Step struct {
	Count   int   `json:"count"`
	Mean    int64 `json:"mean_ns"`
	Longest int64 `json:"longest_ns"`
	// Basis is what recurs, and Inferred says that the job did not itself call that a step.
	Basis    string `json:"basis"`
	Inferred bool   `json:"inferred,omitzero"`
	Timing   string `json:"timing"`
}

func (s *steps) step() *Step {
	var recurring []*landmark
	for _, l := range s.landmarks {
		if l.count >= leastPeriods {
			recurring = append(recurring, l)
		}
	}
	slices.SortFunc(recurring, func(a, b *landmark) int {
		return cmp.Or(cmp.Compare(a.count, b.count), cmp.Compare(a.first, b.first), cmp.Compare(a.name, b.name))
	})
	if i := slices.IndexFunc(recurring, (*landmark).isNamedStep); i >= 0 {
		return recurring[i].step()
	}
	// Shed probes would make a burst of calls look like all that there were.
	if len(recurring) == 0 || s.rank.of[kernelsUnseen].total > 0 || s.rank.shedWaits {
		return nil
	}
	for first, end := 0, 0; first < len(recurring); first++ {
		for end < len(recurring) && recurring[end].count <= recurring[first].count*11/10+1 {
			end++
		}
		if end-first >= min(max(len(recurring)/20, 2), len(recurring)) {
			return recurring[(first+end)/2].step()
		}
	}
	return nil
}

func (l *landmark) isNamedStep() bool {
	return l.kind == event.KindRange && stepName.MatchString(l.name)
}

func (l *landmark) step() *Step {
	const nameWidth = 40
	s := &Step{Count: l.count, Mean: (l.last - l.first) / int64(l.count), Longest: l.longest, Inferred: !l.isNamedStep(), Timing: finding.OnHost}
	name := text.Truncate(text.Terminal(text.ShortKernel(l.name)), nameWidth)
	s.Basis = text.Join(" at ", "the "+l.kind.String()+" "+name, place(text.UserFrame(l.stack)))
	if l.onDevice {
		s.Timing = event.Device.String()
	}
	return s
}
