package xputimer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// namesBudget bounds the names of all timelines together, in bytes.
	namesBudget = 32 << 20
	nameCost    = 100
	otherNames  = "(other names: table full)"

	// prefix starts xpu_timer's own names. The reader takes it out wherever it stands.
	prefix   = "xpu_timer_"
	hostLine = prefix + "host_trace"
)

type name struct {
	text   string
	onHost bool
}

func (n name) size() int { return len(n.text) + nameCost }

type nameCount struct {
	name
	code, count uint64
}

// count notes one more record of a name.
func (w *Writer) count(t *timeline, n name) *nameCount {
	if t.unlisted {
		return &nameCount{}
	}
	c := t.names[n]
	if c == nil && w.namesSize >= namesBudget {
		w.tally.unnamed++
		n.text = otherNames
		c = t.names[n]
	}
	if c == nil {
		c = &nameCount{name: n}
		if !n.onHost {
			c.code = t.codes
			t.codes++
		}
		t.names[n] = c
		w.namesSize += n.size()
	}
	c.count++
	return c
}

// meta lists the codes, and then the names of the host's records.
func (t *timeline) meta() []byte {
	var codes, host []byte
	for _, c := range slices.SortedFunc(maps.Values(t.names), func(a, b *nameCount) int {
		return cmp.Or(cmp.Compare(a.code, b.code), cmp.Compare(a.text, b.text))
	}) {
		if c.onHost {
			host = fmt.Appendf(host, "%s,%s\n", hostLine, c.text)
		} else {
			codes = fmt.Appendf(codes, "%d,%s\n", c.code, c.text)
		}
	}
	return append(codes, host...)
}

// jobName returns the event's name in a form that comes back from a meta file unchanged. The reader
// strips each line, splits it at commas, and looks for its own prefix in it.
func jobName(e *event.Event) string {
	s := e.Name
	if e.Kind == event.KindKernel {
		s = text.ShortKernel(s)
	}
	return cmp.Or(safe(s), "(unnamed "+e.Kind.String()+")")
}

func safe(s string) string {
	s = strings.ReplaceAll(text.Terminal(s), ",", ";")
	return strings.TrimSpace(strings.ReplaceAll(s, prefix, "xpu-timer_"))
}

var dataTypes = map[string]string{
	"": "UNKNOWN", "float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64",
	"float8e4m3": "fp8_e4m3", "float8e5m2": "fp8_e5m2",
}

func dataType(ours string) string { return cmp.Or(dataTypes[ours], safe(ours)) }
