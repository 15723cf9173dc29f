package summary

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// A shedReport is one group of probes that a limit on the overhead took out.
type shedReport struct {
	Group string `json:"group"`
	// Duration is the longest total of any one process.
	Duration int64 `json:"duration_ns"`
	finding.Who
}

func (r *report) addShed(s *Summary, processes []*process) {
	for group, t := range s.shed.all {
		row := shedReport{Group: text.Valid(group)}
		for _, p := range processes {
			if nanoseconds, ok := p.causes[t]; ok {
				row.Duration = max(row.Duration, int64(nanoseconds))
				row.Add(p.identity())
			}
		}
		if row.Len() > 0 {
			r.Shed = append(r.Shed, row)
		}
	}
	slices.SortStableFunc(r.Shed, func(a, b shedReport) int { return cmp.Compare(b.Duration, a.Duration) })
}

func (v *view) shedRemark() string {
	if len(v.Shed) == 0 {
		return ""
	}
	var groups []string
	for _, g := range v.Shed {
		groups = append(groups, g.Group)
	}
	longest := v.Shed[0]
	return text.WithCure("The probes of "+strings.Join(groups, ", ")+" were shed for up to "+text.Duration(longest.Duration)+" on "+
		longest.String()+", so an unknown number of those calls is missing, but no collective", "raise --max-overhead")
}
