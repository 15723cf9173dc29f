package summary

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxLines         = 40
	fewRows          = 3
	commNameWidth    = 14
	stalledNameWidth = 56
	// remarkWidth keeps an endless name or list from filling the screen.
	remarkWidth = 300
)

// limits says how many rows a table may show, and how many items a list of remarks.
type limits struct{ rows, remarks int }

// layouts are tried in turn. Rows go before remarks do, since a remark says what the rows lack.
var layouts = []limits{{10, 12}, {8, 12}, {6, 12}, {5, 12}, {4, 12}, {3, 12}, {3, 6}, {3, 4}, {3, 3}, {2, 3}, {2, 2}, {2, 1}}

// WriteText writes what fits on one screen. It uses 40 to 100 columns and aims at 40 lines or fewer.
// A size of 0 means the most.
func (s *Summary) WriteText(w io.Writer, width, height int) error {
	height = min(cmp.Or(height, maxLines), maxLines)
	r := s.report()
	var v *view
	for _, l := range layouts {
		v = &view{report: r, limits: l, Page: page.New(width)}
		v.render()
		// A short terminal costs rows, but no remarks.
		if len(v.Page.Lines) <= height || l.rows <= fewRows && len(v.Page.Lines) <= maxLines {
			break
		}
	}
	return v.Print(w)
}

// A view is a report on a page.
type view struct {
	*report
	limits
	page.Page
	// cut is set once something was left out.
	cut bool
	// detailed is for a report, which need not fit on a screen.
	detailed bool
}

func (v *view) render() {
	v.headline()
	v.Separate()
	v.Labelled("Unfinished", v.starvedRemarks()...)
	v.analysisFindings()
	v.hostRemarks(true)
	v.collectiveTable()
	v.kernelTable()
	v.productTable()
	v.waitTable()
	v.lineTable()
	v.driverTable()
	v.activityTable()
	v.sampleTable()
	v.counterTable()
	v.analysisTables()
	v.Separate()
	v.analysisRemarks()
	v.Labelled("Driver", v.driverRemarks()...)
	v.Labelled("Stalls", v.stallRemarks()...)
	v.hostRemarks(false)
	v.Labelled("Copies", v.copyRemark())
	v.Labelled("Memsets", text.Sentence(v.Memsets.inWords()))
	v.Labelled("Graphs", v.graphRemark())
	if v.Failed > 0 {
		v.Labelled("Failed", text.Plural(v.Failed, "call")+" returned an error.")
	}
	v.Labelled("Delay", v.delayRemark())
	v.Labelled("Timing", v.timingRemark(), v.agentRemark())
	v.Labelled("Unfinished", slices.Concat(v.headRemarks(), v.unfinishedRemarks(), []string{v.untimedRemark()})...)
	v.Labelled("Clocks", text.Sentence(v.alignment))
	v.Labelled("Lost", v.lossRemarks()...)
	v.Labelled("Shed", v.shedRemark())
	v.Labelled("Cost", v.costRemark())
	v.Labelled("Not seen", v.noteRemarks()...)
	if v.cut {
		v.Labelled("More", "gtrace report --json on the capture lists everything.")
	}
}

func (v *view) headline() {
	var hosts, duration string
	switch n := len(v.Hosts); {
	case n > 2:
		hosts = "on " + text.Plural(uint64(n), "host")
	case n > 0:
		hosts = "on " + strings.Join(v.Hosts, " and ")
	}
	if v.Duration > 0 {
		duration = "for " + text.Duration(v.Duration)
	}
	switch {
	case len(v.Ranks) > 0 || v.UnlistedCalls > 0:
		v.Paragraph(text.Join(" ", "Traced", text.Plural(uint64(len(v.Ranks)), "rank"), hosts, duration) + ": " + text.Plural(v.Events, "event") + ".")
		if v.UnlistedCalls > 0 {
			v.Paragraph("The table of ranks is full: the totals include " + text.Plural(v.UnlistedCalls, "call") + " of further ranks.")
		}
		return
	case len(v.Driver)+len(v.Activities)+len(v.Samples) > 0:
		v.Paragraph(text.Join(" ", "Traced no GPU calls, but", text.Plural(v.otherEvents(), "other event"), hosts, duration) + ".")
		return
	case v.IdleProcesses > 0:
		v.Paragraph(text.Join(" ", "Traced", text.Plural(uint64(v.IdleProcesses), "process"), hosts, duration) + " and saw no GPU calls.")
	case len(v.Counters) > 0:
		v.Paragraph(text.Join(" ", "Read the GPUs' counters", hosts, duration) + ", and saw no GPU calls.")
		return
	default:
		v.Paragraph("The trace holds no GPU calls.")
		if slices.ContainsFunc(v.Notes, func(c causeReport) bool { return c.Name == event.NoteCutShort }) {
			return
		}
	}
	if len(v.starvedGroups()) == 0 {
		v.Paragraph("The job was idle, has been inside one call since before the attach, or ended before its libraries could be probed. " +
			"If it is stuck, sudo gtrace hang says where.")
	}
}

// otherEvents counts what the tables hold, and so not gtrace's own counters and notes.
func (v *view) otherEvents() (n uint64) {
	for _, d := range v.Driver {
		n += d.Count
	}
	for _, a := range v.Activities {
		n += a.Calls
	}
	for _, s := range v.Samples {
		n += s.Samples
	}
	return n
}

// top returns the rows to show, and a title that says if there are more.
func top[T any](v *view, title string, rows []T) ([]T, string) {
	return topOf(v, v.rows, title, rows)
}

func topOf[T any](v *view, n int, title string, rows []T) ([]T, string) {
	if len(rows) <= n {
		return rows, title
	}
	v.cut = true
	return rows[:n], title + ", top " + strconv.Itoa(n) + " of " + text.Count(uint64(len(rows)))
}

func (v *view) collectiveTable() {
	collectives, title := top(v, "Collectives", v.Collectives)
	var rows [][]string
	for _, c := range collectives {
		var ranks string
		if c.Ranks != nil {
			ranks = strconv.Itoa(*c.Ranks)
		}
		rows = append(rows, []string{
			c.Name, commLabel(c.Comm, c.CommName), ranks, text.Count(c.Calls), c.size(), text.Join("/", c.Algo, c.Proto), c.Device.mean(),
			bandwidth(c.AlgBandwidth), bandwidth(c.BusBandwidth), c.Observed.estimatedMean(),
		})
	}
	columns := []page.Column{
		page.Left(title), page.Left("communicator"), page.Right("ranks"), page.Right("calls"), page.Right("bytes"),
		page.Left("algo/proto"), page.Right("avg GPU time"), page.Right("algbw GB/s"), page.Right("busbw GB/s"), page.Right("avg observed"),
	}
	// A narrow page would lose the bandwidths, which say more than these.
	const ranksColumn, bytesColumn, algoColumn = 2, 4, 5
	if slices.ContainsFunc(collectives, func(c collectiveReport) bool { return c.AlgBandwidth != nil }) {
		for _, dropped := range []int{algoColumn, bytesColumn, ranksColumn} {
			if v.Fits(columns, rows) {
				break
			}
			for _, row := range rows {
				row[dropped] = ""
			}
		}
	}
	v.Table(columns, rows)
	if slices.ContainsFunc(collectives, func(c collectiveReport) bool {
		return c.Device.Spans > 0 && c.Device.Spans < c.Calls*9/10 && v.Bound > 0
	}) {
		v.Footnote("Where some calls lack GPU times, the times and bandwidths are those of the rest.")
	}
}

func bandwidth(rate *float64) string {
	if rate == nil {
		return ""
	}
	switch {
	case *rate == 0 || *rate >= 0.1:
		return text.Rate(*rate)
	case *rate >= 0.01:
		return strconv.FormatFloat(*rate, 'f', 2, 64)
	default:
		return "<0.01"
	}
}

func (v *view) kernelTable() {
	n := v.rows
	// Counts of launches say less than the lines that wait.
	if v.hasPythonLines() && len(v.Kernels) > 0 && v.Kernels[0].weight == 0 {
		n = (n + 1) / 2
	}
	kernels, title := topOf(v, n, "Kernels", v.Kernels)
	var rows [][]string
	for _, k := range kernels {
		rows = append(rows, []string{kernelName(k.Name), text.Count(k.Calls), k.Device.total(""), k.Observed.estimatedTotal(), k.timeInStalls()})
	}
	v.Table([]page.Column{page.Left(title), page.Right("launches"), page.Right("GPU time"), page.Right("observed"), page.Right("in stalls")}, rows)
}

func kernelName(name string) string { return cmp.Or(text.ShortKernel(name), "(unnamed)") }

func nameInRemark(kernel string) string {
	return text.Truncate(text.Terminal(kernelName(kernel)), stalledNameWidth)
}

func (v *view) waitTable() {
	waits, title := top(v, "Waiting", v.Waits)
	var rows [][]string
	for _, w := range waits {
		var duration string
		if w.Duration != nil {
			duration = text.Duration(*w.Duration)
		}
		rows = append(rows, []string{w.Name, text.Count(w.Calls), unlessZero(w.Bytes, text.Size), duration, percent(w.Share)})
	}
	v.Table([]page.Column{page.Left(title), page.Right("calls"), page.Right("bytes"), page.Right("host time"), page.Right("of traced time")}, rows)

	ranks := slices.DeleteFunc(slices.Clone(v.Ranks), func(r rankReport) bool { return r.WaitShare == nil })
	if len(ranks) > 1 {
		byShare := func(a, b rankReport) int { return cmp.Compare(*a.WaitShare, *b.WaitShare) }
		least, most := slices.MinFunc(ranks, byShare), slices.MaxFunc(ranks, byShare)
		if low, high := text.Percent(*least.WaitShare), text.Percent(*most.WaitShare); low != high {
			var hint string
			if *most.WaitShare-*least.WaitShare >= 0.05 {
				hint = " A slow rank waits least."
			}
			v.Footnote("Least: " + least.String() + " (" + low + "). Most: " + most.String() + " (" + high + ")." + hint)
		} else {
			v.Footnote("The ranks waited alike (" + low + ").")
		}
	}
}

func (t workTotals) size() string {
	switch t.SizedCalls {
	case 0:
		return ""
	case t.Calls:
		return text.Size(t.Bytes)
	default:
		return "≥ " + text.Size(t.Bytes)
	}
}

func (t spanTotals) total(prefix string) string {
	if t.Spans == 0 {
		return ""
	}
	return prefix + text.Duration(t.Nanoseconds)
}

func (t spanTotals) mean() string {
	if t.Spans == 0 {
		return ""
	}
	return text.Duration(t.Nanoseconds / int64(t.Spans))
}
