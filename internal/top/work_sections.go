package top

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

// others names the row of all that a table had no room for.
const others = "(others)"

// byWeight returns a table's keys, those with the most GPU time first, and then those with the most calls.
func byWeight[K comparable](t table[K], name func(K) string) []K {
	return slices.SortedFunc(maps.Keys(t), func(a, b K) int {
		if order := cmp.Or(cmp.Compare(t[b].duration, t[a].duration), cmp.Compare(t[b].calls, t[a].calls)); order != 0 {
			return order
		}
		return cmp.Compare(name(a), name(b))
	})
}

func (t tally) meanTime() string {
	if t.timed == 0 {
		return ""
	}
	return text.Duration(t.duration / int64(t.timed))
}

func (k collectiveKey) String() string {
	const hashDigits = 6
	hash := event.HashText(k.hash)
	return cmp.Or(text.Join(" ", k.name, k.commName, hash[:min(len(hash), hashDigits)]), others)
}

func collectiveSection(w *window) section {
	s := section{name: "collectives", weight: 1, columns: []page.Column{
		page.Left("Collective"), page.Right("ranks"), page.Right("calls/s"), page.Right("bytes/s"), page.Right("mean time"), page.Right("bus GB/s"),
	}}
	for _, key := range byWeight(w.collectives, collectiveKey.String) {
		t := w.collectives[key]
		var ranks, bytes, bandwidth string
		if key.ranks.OK {
			ranks = strconv.Itoa(key.ranks.Value)
		}
		if t.bytes > 0 {
			bytes = text.Size(uint64(w.perSecond(t.bytes)))
		}
		if t.ratedTime > 0 {
			bandwidth = text.Rate(t.busBytes / float64(t.ratedTime))
		}
		s.rows = append(s.rows, []string{key.String(), ranks, rate(w.perSecond(t.calls)), bytes, t.meanTime(), bandwidth})
	}
	return s
}

func kernelSection(w *window) section {
	s := section{name: "kernels", weight: 1, columns: []page.Column{
		page.Left("Kernel"), page.Right("calls/s"), page.Right("mean time"), page.Right("of all"),
	}}
	var all int64
	for _, t := range w.kernels {
		all += t.duration
	}
	for _, name := range byWeight(w.kernels, func(name string) string { return name }) {
		t, share := w.kernels[name], ""
		if t.duration > 0 {
			share = text.Percent(float64(t.duration) / float64(all))
		}
		s.rows = append(s.rows, []string{cmp.Or(text.ShortKernel(name), others), rate(w.perSecond(t.calls)), t.meanTime(), share})
	}
	return s
}
