package summary

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

// An activityKey names a row of the records of the job's own profiler. They stay apart from the
// kernels and copies, which usually hold the same work.
type activityKey struct{ work, name string }

type activityReport struct {
	Work string `json:"work,omitempty"`
	Name string `json:"name,omitempty"`
	workTotals
}

type sampleReport struct {
	Name    string  `json:"name,omitempty"`
	Samples uint64  `json:"samples"`
	Share   float64 `json:"share"`
}

func (s *Summary) addActivity(e *event.Event) {
	key := activityKey{name: e.Name}
	if e.Activity != nil {
		key.work = e.Activity.Work
	}
	s.activities.row(key).add(e)
}

func (r *report) addProfiler(s *Summary) {
	for key, t := range s.activities.all {
		r.Activities = append(r.Activities, activityReport{text.Valid(key.work), text.Valid(key.name), *t})
	}
	slices.SortStableFunc(r.Activities, func(a, b activityReport) int { return heavierFirst(a.workTotals, b.workTotals) })

	var total uint64
	for _, count := range s.samples.all {
		total += *count
	}
	for name, count := range s.samples.all {
		r.Samples = append(r.Samples, sampleReport{text.Valid(name), *count, float64(*count) / float64(total)})
	}
	slices.SortStableFunc(r.Samples, func(a, b sampleReport) int { return descending(a.Samples, b.Samples) })
}

func (v *view) activityTable() {
	activities, title := top(v, "Job's own profiler", v.Activities)
	var rows [][]string
	for _, a := range activities {
		rows = append(rows, []string{kernelName(cmp.Or(a.Name, a.Work)), a.Work, text.Count(a.Calls), a.size(), a.Device.total("")})
	}
	v.Table([]page.Column{page.Left(title), page.Left("work"), page.Right("records"), page.Right("bytes"), page.Right("time")}, rows)
}

func (v *view) sampleTable() {
	samples, title := top(v, "PC samples", v.Samples)
	var rows [][]string
	for _, s := range samples {
		rows = append(rows, []string{kernelName(s.Name), text.Count(s.Samples), text.Percent(s.Share)})
	}
	v.Table([]page.Column{page.Left(title), page.Right("samples"), page.Right("share")}, rows)
}
