package hang

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

// What a page shows of each list. The JSON has more.
const (
	shownFindings = 8
	shownRows     = 16
	shownStacks   = 6
	shownFrames   = 8
	shownPackets  = 3
)

// WriteText writes the report for a terminal. A width of 0 means the most.
func (r *Report) WriteText(w io.Writer, width int) error {
	p := page.New(width)
	p.Paragraph(r.headline())
	r.writeFindings(&p)
	r.writeComms(&p)
	r.writeQueues(&p)
	r.writeStacks(&p)
	if len(r.Notes) > 0 {
		p.Separate()
	}
	for _, n := range r.Notes[:min(len(r.Notes), shownRows)] {
		p.Labelled("Not read", text.WithCure(text.Capitalized(n.String())+": "+n.Message, n.Cure))
	}
	return p.Print(w)
}

func (r *Report) headline() string {
	verdict := map[string]string{
		Running: "No hang: the job is at work.",
		Idle:    "No hang on a GPU: nothing was issued, and no rank waits for one.",
		Unclear: "Cannot tell whether the job is stuck.",
		Stuck:   "The job is stuck.",
	}[r.Verdict]
	return fmt.Sprintf("%s Watched %s on %s for %s.", verdict, text.Plural(uint64(r.Processes), "process"),
		text.Plural(uint64(r.Hosts), "host"), text.Duration(r.Watched))
}

func (r *Report) writeFindings(p *page.Page) {
	for _, f := range r.Findings[:min(len(r.Findings), shownFindings)] {
		p.Separate()
		p.Labelled(text.Capitalized(f.Kind), text.Sentence(text.Capitalized(f.Message)))
		if f.Blocked != nil {
			p.Labelled("  blocked", f.Blocked.String())
		}
		p.Labelled("  evidence", sentences(f.Evidence)...)
		p.Labelled("  cure", sentences([]string{f.Cure})...)
	}
	more(p, len(r.Findings)-shownFindings, "finding")
	if len(r.Remarks) > 0 || r.NotCaptured != nil {
		p.Separate()
	}
	p.Labelled("Unclear", sentences(r.Remarks[:min(len(r.Remarks), shownFindings)])...)
	if r.NotCaptured != nil {
		p.Labelled("Missing", "No snapshot has "+r.NotCaptured.String()+".")
	}
}

func sentences(lines []string) (all []string) {
	for _, line := range lines {
		all = append(all, text.Sentence(text.Capitalized(line)))
	}
	return all
}

func more(p *page.Page, n int, noun string) {
	if n > 0 {
		p.Footnote(fmt.Sprintf("And %s, which --json lists.", text.Plural(uint64(n), "more "+noun)))
	}
}

func movement(moved bool) string {
	if moved {
		return "moving"
	}
	return ""
}

func (r *Report) writeComms(p *page.Page) {
	var rows [][]string
	for _, c := range r.Communicators {
		name, size := cmp.Or(text.Join(" ", c.Comm, c.Name), "no hash"), fmt.Sprint(c.Size)
		for _, progress := range c.Progress {
			rows = append(rows, []string{name, size, progress.String(), progress.text, movement(progress.Moved)})
			name, size = "", ""
		}
	}
	columns := []page.Column{page.Left("Communicator"), page.Right("size"), page.Left("who"), page.Left("last issued"), page.Left("")}
	p.Table(columns, rows[:min(len(rows), shownRows)])
	more(p, len(rows)-shownRows, "row")
}

func (r *Report) writeQueues(p *page.Page) {
	if len(r.Queues) > 0 {
		p.Separate()
	}
	label := "Queues"
	for _, q := range r.Queues[:min(len(r.Queues), shownRows)] {
		var names []string
		for _, name := range q.Packets[:min(len(q.Packets), shownPackets)] {
			names = append(names, text.ShortKernel(name))
		}
		if len(names) > 0 && q.Pending > uint64(len(names)) {
			names = append(names, "…")
		}
		which := text.Join(", ", q.String(), text.Join(" on ", fmt.Sprintf("queue %d", q.ID), q.GPU), movement(q.Moved))
		p.Labelled(label, text.Join(": ", which, text.Plural(q.Pending, "packet")+" pending", strings.Join(names, ", ")))
		label = ""
	}
	more(p, len(r.Queues)-shownRows, "queue")
}

func (r *Report) writeStacks(p *page.Page) {
	for _, s := range r.Stacks[:min(len(r.Stacks), shownStacks)] {
		p.Separate()
		whose := text.Capitalized(s.String())
		if s.Other {
			whose += ", another thread"
		}
		p.Paragraph(whose + ": " + s.Doing)
		for _, frame := range s.Stack[:min(len(s.Stack), shownFrames)] {
			p.Footnote(text.ShortFrame(frame))
		}
		more(p, len(s.Stack)-shownFrames, "frame")
	}
	if len(r.Stacks) > shownStacks {
		p.Separate()
		more(p, len(r.Stacks)-shownStacks, "stack")
	}
}
