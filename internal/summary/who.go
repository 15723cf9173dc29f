package summary

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/text"
)

// maxRuns is the most runs of numbers that a line lists.
const maxRuns = 4

// who names some ranks: by world rank where they have one, and otherwise by pid.
type who struct {
	Ranks []int `json:"ranks,omitempty"`
	PIDs  []int `json:"pids,omitempty"`
}

func (w *who) add(p identity) {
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

// String returns "rank 3" or "ranks 0-3, 8 and pid 4812", or "" for no one.
func (w who) String() string {
	return join(" and ", runs("rank", w.Ranks), runs("pid", w.PIDs))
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

// An identity is one process. It is empty for one that found the table full.
type identity struct {
	WorldRank *int   `json:"world_rank,omitempty"`
	Host      string `json:"host,omitempty"`
	PID       int    `json:"pid,omitempty"`
}

func (p *process) identity() identity {
	if p.info == nil {
		return identity{}
	}
	return identity{WorldRank: pointer(p.info.WorldRank), Host: text.Valid(p.info.ID.Host), PID: p.info.ID.PID}
}

func (p identity) String() string {
	var w who
	w.add(p)
	return w.String()
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}
