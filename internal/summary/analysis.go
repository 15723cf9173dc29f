package summary

import (
	"cmp"
	"io"
	"strconv"

	"github.com/gtrace/gtrace/internal/analyze"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

var findingLabels = map[string]string{"straggler": "Straggler", "slow_link": "Slow link", "idle": "Idle GPU"}

func (v *view) analysisFindings() {
	findings := v.Result.Findings
	if v.detailed {
		for _, f := range findings {
			v.explain(f)
			v.Separate()
		}
		if len(findings) == 0 && v.Compared > 0 {
			v.Labelled("Straggler", "None found in "+text.Plural(v.Compared, "collective")+".")
		}
		v.unknownRemarks()
		return
	}
	shown := min(len(findings), v.remarks, fewRows)
	for _, f := range findings[:shown] {
		v.Labelled(findingLabels[f.Kind], text.Sentence(text.Capitalized(text.Truncate(f.Message, remarkWidth))))
	}
	v.cut = v.cut || shown < len(findings)
}

// WriteReport is WriteText at any length, with the findings' evidence and all that comparing the ranks has shown.
// The verdict on any snapshots comes first.
func (s *Summary) WriteReport(w io.Writer, width int) error {
	v := &view{report: s.report(), limits: layouts[0], Page: page.New(width), detailed: true}
	if v.Hang != nil && v.Hang.Verdict == hang.Running && len(v.Ranks) > 0 {
		v.Paragraph("The latest snapshots show no hang.")
	} else if v.Hang != nil {
		if err := v.Hang.WriteText(w, width); err != nil || len(v.Ranks) == 0 {
			return err
		}
		v.Page.Lines = []string{""}
	}
	v.render()
	return v.Print(w)
}

func (v *view) analysisTables() {
	if v.detailed {
		v.latecomerTable()
		v.idleTable()
		v.bandwidthTable()
	}
}

func (v *view) analysisRemarks() {
	if v.detailed {
		v.Labelled("Step", stepRemark(v.Step))
		v.Labelled("GPU time", gpuTimeRemark(v.GPUTime))
	}
}

func (v *view) explain(f finding.Finding) {
	v.Labelled(findingLabels[f.Kind], text.Sentence(text.Capitalized(f.Message)))
	var evidence []string
	for _, e := range f.Evidence {
		evidence = append(evidence, text.Sentence(text.Capitalized(e)))
	}
	v.Labelled("  Evidence", text.Join(" ", evidence...))
	v.Labelled("  Timing", f.Timing)
	if f.Blocked != nil {
		v.Labelled("  Blocked", f.Blocked.String())
	}
	v.Labelled("  Cure", text.Sentence(text.Capitalized(f.Cure)))
}

func (v *view) latecomerTable() {
	latecomers, title := topOf(v, 5, "Last to arrive", v.Latecomers)
	var rows [][]string
	for _, l := range latecomers {
		rows = append(rows, []string{
			l.String(), commLabel(l.Comm, l.CommName), text.Count(l.Last) + " of " + text.Count(l.Compared),
			text.Duration(l.LastBy / int64(l.Last)), text.Duration(l.Own), text.Duration(l.HeldUp), l.Timing,
		})
	}
	v.Table([]page.Column{
		page.Left(title), page.Left("communicator"), page.Right("times"), page.Right("avg by"),
		page.Right("own doing"), page.Right("held up"), page.Left("timing"),
	}, rows)
}

func commLabel(hash, name string) string {
	if hash == "" || name == "" {
		return cmp.Or(hash, "(no hash)")
	}
	return hash[:8] + " " + text.Truncate(text.Terminal(name), commNameWidth)
}

func (v *view) idleTable() {
	lines, title := topOf(v, 5, "GPU idle while", v.IdleLines)
	var rows [][]string
	for _, l := range lines {
		rows = append(rows, []string{l.Words, text.Percent(l.Share), text.Duration(l.Duration), text.Count(l.Count)})
	}
	v.Table([]page.Column{page.Left(title), page.Right("share"), page.Right("time"), page.Right("gaps")}, rows)
}

func (v *view) bandwidthTable() {
	bandwidths, title := top(v, "Bandwidth by size", v.Bandwidths)
	number := func(n *int) string {
		if n == nil {
			return ""
		}
		return strconv.Itoa(*n)
	}
	var rows [][]string
	for _, b := range bandwidths {
		rows = append(rows, []string{b.Name, text.Size(b.UpTo), number(b.Ranks), number(b.Nodes), text.Count(b.Calls), bandwidth(b.Bus), bandwidth(b.Transfer)})
	}
	v.Table([]page.Column{
		page.Left(title), page.Right("up to"), page.Right("ranks"), page.Right("nodes"), page.Right("calls"),
		page.Right("busbw GB/s"), page.Right("without waiting"),
	}, rows)
}

func stepRemark(s *analyze.Step) string {
	if s == nil {
		return ""
	}
	basis := "by "
	if s.Inferred {
		basis = "inferred from "
	}
	return text.Duration(s.Mean) + " on average over " + text.Plural(uint64(s.Count), "step") + ", longest " + text.Duration(s.Longest) + "; " + basis + s.Basis + "."
}

func gpuTimeRemark(t *analyze.GPUTime) string {
	if t == nil {
		return ""
	}
	of := func(part, whole int64) string { return text.Percent(float64(part) / float64(whole)) }
	remark := "Idle " + of(t.Idle, t.Duration) + ", computing " + of(t.Computing, t.Duration)
	if t.Communicating == 0 {
		return remark + "."
	}
	return remark + ", communicating " + of(t.Communicating, t.Duration) + "; " + of(t.Overlap, t.Communicating) + " of the communication overlaps computation."
}

// unknownRemarks gives a cure once, after all that it would cure.
func (v *view) unknownRemarks() {
	var remarks []string
	for i, u := range v.CannotTell {
		cure := u.Cure
		if i+1 < len(v.CannotTell) && v.CannotTell[i+1].Cure == cure {
			cure = ""
		}
		remarks = append(remarks, text.WithCure(text.Capitalized(u.Message), cure))
	}
	v.Labelled("Unknown", remarks...)
}
