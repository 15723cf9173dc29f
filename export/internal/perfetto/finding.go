package perfetto

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// Mark draws findings on a row of their own, and again in the group of the process at fault. It comes
// after the last Write.
func (w *Writer) Mark(findings []finding.Finding) {
	if w.earliest == 0 {
		return
	}
	for _, f := range findings {
		all := flatRow{name: "finding: " + text.Join(" ", f.Kind, f.String()), parent: w.findingsGroup()}
		own := map[*process]*flatRow{}
		for _, m := range inOrder(f.Moments) {
			// The trace may be a cut of the one in which it was found.
			s := slice{start: max(m.Start, w.earliest), end: min(m.Start+m.Duration, w.latest), name: f.Message}
			if s.end < s.start {
				continue
			}
			w.describeFinding(f)
			all.draw(w.enc, &s)
			if m.Process == nil {
				continue
			}
			if p := w.processes.find(m.Process.ID); p != nil && p.uuid != 0 {
				if own[p] == nil {
					own[p] = &flatRow{name: "finding: " + f.Kind, parent: p.uuid}
				}
				p.slices++
				own[p].draw(w.enc, &s)
			}
		}
	}
}

func inOrder(moments []finding.Moment) []finding.Moment {
	return slices.SortedFunc(slices.Values(moments), func(a, b finding.Moment) int { return cmp.Compare(a.Start, b.Start) })
}

func (w *Writer) findingsGroup() uint64 {
	if w.findings == 0 {
		w.findings = w.enc.newUUID()
		w.enc.describe(track{uuid: w.findings, name: "gtrace: findings"})
	}
	return w.findings
}

func (w *Writer) describeFinding(f finding.Finding) {
	w.enc.args.reset()
	for _, arg := range [][2]string{
		{"finding", f.Kind}, {"cause", f.Cause}, {"at_fault", f.String()}, {"line", text.UserFrame(f.Stack)},
		{"rests_on", f.Timing}, {"evidence", strings.Join(f.Evidence, "; ")}, {"remedy", f.Cure},
	} {
		if arg[1] != "" {
			w.enc.args.extra(arg[0], annotationStringIID, w.enc.strings.value(arg[1]))
		}
	}
}
