//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

const streamRow = "GPU stream "

// A picture is what docs/reading-the-trace.md says that a trace shows, as lines of text.
type picture struct{ slices, flows, counters []string }

type drawnSlice struct {
	process, row, kind, name string
	start, end               int64
	args                     map[string]string
}

func (d drawnSlice) place() string {
	return fmt.Sprintf("%s | %s | %d to %d | %s %s", d.process, d.row, d.start, d.end, d.kind, d.name)
}

func (d drawnSlice) String() string { return fmt.Sprint(d.place(), " | ", d.args) }

func (p *picture) add(d drawnSlice) { p.slices = append(p.slices, d.String()) }

func (p *picture) addFlow(from, to drawnSlice) {
	p.flows = append(p.flows, from.place()+" -> "+to.place())
}

func (p *picture) addCounter(process, name string, at, value int64, unit string) {
	p.counters = append(p.counters, fmt.Sprintf("%s | %s | %d | %d %s", process, name, at, value, unit))
}

// A drawnEvent is an event and its slice on the host.
type drawnEvent struct {
	event
	host drawnSlice
}

func pictureOf(t *testing.T, j tracedJob) (p picture) {
	t.Helper()
	jsonl, err := os.ReadFile(j.trace.path(eventsFile))
	must(t, err)
	var batched []drawnEvent
	matched := map[string][]drawnSlice{}
	for line := range bytes.Lines(jsonl) {
		e := parseEvents(t, line)[0]
		rank := slices.Index(j.RankPIDs, e.PID)
		if rank < 0 && e.Kind == "process" {
			continue // the launcher makes no calls
		}
		d := drawnEvent{e, hostSlice(e, fmt.Sprintf("rank %d · %s", rank, e.Host), fieldsAsText(t, line))}
		if e.Kind == "counter" {
			p.addCounter(d.host.process, e.Name, e.Time, int64(*e.Value), e.Unit)
			continue
		}
		p.add(d.host)
		switch {
		case e.Captured:
		case e.Kind == "collective":
			span := p.addSpan(d, communicatorRow(e))
			matched[e.Match] = append(matched[e.Match], span)
		case e.Timing == "observed":
			p.addSpan(d, streamRow+e.Stream)
		case e.Kind == "kernel", e.Kind == "copy", e.Kind == "graph":
			batched = append(batched, d)
		}
	}
	for _, batch := range groupedBy(batched, func(d drawnEvent) string { return fmt.Sprint(d.PID, " ", d.Stream, " ", d.Batch) }) {
		p.addBatch(batch)
	}
	delete(matched, "")
	for _, ranks := range matched {
		slices.SortFunc(ranks, func(a, b drawnSlice) int { return cmp.Compare(a.start, b.start) })
		for i := range len(ranks) - 1 {
			p.addFlow(ranks[i], ranks[i+1])
		}
	}
	return p
}

// fieldsAsText reads every field, so that one that is added later is compared too.
func fieldsAsText(t *testing.T, line []byte) map[string]string {
	t.Helper()
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	must(t, decoder.Decode(&fields))
	text := map[string]string{}
	for key, value := range fields {
		text[key] = fmt.Sprint(value)
		if frames, isStack := value.([]any); isStack && key == "stack" {
			text[key] = strings.TrimSuffix(fmt.Sprintf(strings.Repeat("%s\n", len(frames)), frames...), "\n")
		}
		if key == "grid" || key == "block" {
			text[key] = strings.ReplaceAll(strings.Trim(text[key], "[]"), " ", "x")
		}
	}
	return text
}

func hostSlice(e event, process string, fields map[string]string) drawnSlice {
	d := drawnSlice{
		process: process, row: fmt.Sprint("thread ", e.TID), kind: e.Kind, args: fields,
		name:  strings.ReplaceAll(e.Name, hostileNameInJSON, hostileNameAsText),
		start: e.Time, end: e.Time + *cmp.Or(e.HostDuration, new(int64)),
	}
	shown := []string{"kind", "name", "ts_ns"}
	switch e.Kind {
	case "process":
		d.row, d.name = "trace coverage", "traced"
	case "note":
		d.row, d.name = "trace coverage", "note: "+e.Name
	default:
		shown = append(shown, "host", "pid", "thread", "world_rank")
	}
	for _, key := range shown {
		delete(d.args, key)
	}
	switch {
	case e.Captured:
		d.name += " (captured)"
	case e.ContentsUnknown:
		d.name += " (contents unknown)"
	case e.Unfinished:
		d.name += " (unfinished)"
	}
	return d
}

func communicatorRow(e event) string {
	title := e.Comm
	if e.CommName != "" {
		title = e.CommName + " · " + title
	}
	return fmt.Sprintf("NCCL %s · rank %d of %d", title, *e.Rank, *e.NRanks)
}

// addSpan draws work that has a slice of its own on the GPU.
func (p *picture) addSpan(d drawnEvent, row string) drawnSlice {
	span := d.host
	span.row, span.args = row, maps.Clone(span.args)
	if d.Kind != "collective" {
		delete(span.args, "gpu")
	}
	span.name = fmt.Sprintf("%s (%s)", d.Name, cmp.Or(d.Timing, "not seen to end"))
	if d.Timing == "observed" {
		span.name = "≈ " + span.name
	}
	if d.Timing != "" {
		span.start, span.end = *d.Start, *d.Start+*d.Duration
		p.addFlow(d.host, span)
	}
	p.add(span)
	return span
}

// addBatch draws all that one wait bounded on a stream, or all that none did.
func (p *picture) addBatch(batch []drawnEvent) {
	first := batch[0]
	span := drawnSlice{
		process: first.host.process, row: streamRow + first.Stream, start: first.Time, end: first.Time,
		args: map[string]string{"stream": first.Stream, "count": fmt.Sprint(len(batch))},
	}
	counts := map[string]int{}
	for _, d := range batch {
		counts[d.Kind]++
		span.start, span.end = min(span.start, d.Time), max(span.end, d.Time+*cmp.Or(d.Duration, new(int64)))
	}
	var parts []string
	for _, noun := range [][2]string{{"kernel", "kernels"}, {"copy", "copies"}, {"graph", "graphs"}} {
		if n := counts[noun[0]]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", noun[min(n-1, 1)]))
		}
	}
	span.name = strings.Join(parts, ", ") + " not seen to end"
	if first.Timing == "bound" {
		span.name = strings.Join(parts, ", ") + " in flight"
		span.args["timing"], span.args["span_batch"] = "bound", fmt.Sprint(first.Batch)
		p.addFlow(slices.MinFunc(batch, func(a, b drawnEvent) int { return cmp.Compare(a.Time, b.Time) }).host, span)
	}
	p.add(span)
}
