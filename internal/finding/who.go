package finding

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// maxRuns is the most runs of numbers that a line lists.
const maxRuns = 4

// Who names some ranks: by world rank where they have one, and otherwise by pid.
type Who struct {
	Ranks []int `json:"ranks,omitempty"`
	PIDs  []int `json:"pids,omitempty"`
}

// Add adds a process, unless it is there already.
func (w *Who) Add(p Identity) {
	switch {
	case p.WorldRank != nil:
		w.Ranks = inserted(w.Ranks, *p.WorldRank)
	case p.PID != 0:
		w.PIDs = inserted(w.PIDs, p.PID)
	}
}

func inserted(set []int, n int) []int {
	i, found := slices.BinarySearch(set, n)
	if found {
		return set
	}
	return slices.Insert(set, i, n)
}

// Len returns how many are named.
func (w Who) Len() int { return len(w.Ranks) + len(w.PIDs) }

// String returns "rank 3" or "ranks 0-3, 8 and pid 4812", or "" for no one.
func (w Who) String() string {
	return text.Join(" and ", runs("rank", w.Ranks), runs("pid", w.PIDs))
}

func runs(noun string, set []int) string {
	if len(set) == 0 {
		return ""
	}
	if len(set) > 1 {
		noun += "s"
	}
	var parts []string
	for len(set) > 0 && len(parts) < maxRuns {
		n := 1
		for n < len(set) && set[n] == set[0]+n {
			n++
		}
		part := strconv.Itoa(set[0])
		if n > 1 {
			part += "-" + strconv.Itoa(set[n-1])
		}
		parts, set = append(parts, part), set[n:]
	}
	s := noun + " " + strings.Join(parts, ", ")
	if len(set) > 0 {
		s += " and " + text.Count(uint64(len(set))) + " more"
	}
	return s
}

// An Identity is one process, or is empty.
type Identity struct {
	WorldRank *int   `json:"world_rank,omitempty"`
	Host      string `json:"host,omitempty"`
	PID       int    `json:"pid,omitempty"`
}

// Identify takes nil for no process.
func Identify(p *event.Process) Identity {
	if p == nil {
		return Identity{}
	}
	return Identity{WorldRank: p.WorldRank.Pointer(), Host: text.Valid(p.ID.Host), PID: p.ID.PID}
}

func (p Identity) String() string {
	var w Who
	w.Add(p)
	return w.String()
}
