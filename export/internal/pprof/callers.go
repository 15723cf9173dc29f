package pprof

import (
	"github.com/google/pprof/profile"

	"github.com/gtrace/gtrace/export/internal/launches"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	borrowedName = "(stack borrowed from backward)"
	// lineLabel holds the user's line of a sample's stack.
	lineLabel = "line"
	// maxProducts bounds the names that are kept to save formatting them again.
	maxProducts = 1 << 12
)

// callers are the frames above a sample's name and kind.
type callers struct {
	product  string
	borrowed bool
	stack    []string
}

var noDetail = callers{stack: []string{noDetailName}}

func callersOf(e *event.Event) callers {
	return callers{borrowed: e.Borrowed && len(e.Stack) > 0, stack: e.Stack}
}

func (t *samples) kernelValues(k *launches.Kernel) []int64 {
	c := callersOf(&k.Event)
	if k.Product.Kind != 0 {
		c.product = t.productName(k.Product)
	}
	return t.valuesUnder(&k.Event, k.Name, c)
}

func (t *samples) productValues(e *event.Event) []int64 {
	c := callersOf(e)
	c.product = t.productName(text.ProductOf(e))
	return t.valuesUnder(e, e.Name, c)
}

func (t *samples) productName(p text.Product) string {
	name, ok := t.products[p]
	if !ok {
		if len(t.products) >= maxProducts {
			clear(t.products)
		}
		name = p.String()
		t.products[p] = name
	}
	return name
}

func (t *samples) appendCallers(frames []*profile.Location, c callers) []*profile.Location {
	if c.product != "" {
		frames = append(frames, t.location(c.product))
	}
	if c.borrowed {
		frames = append(frames, t.location(borrowedName))
	}
	for _, frame := range c.stack {
		frames = append(frames, t.frame(frame))
	}
	return frames
}

// frame gives the lines of one function one Function, so that pprof can show them apart or together.
func (t *samples) frame(s string) *profile.Location {
	if l := t.frames[s]; l != nil {
		return l
	}
	f := text.ParseFrame(s)
	line := f.Line
	f.Line = 0
	function := t.functions[f]
	if function == nil {
		function = t.addFunction(f.Function)
		function.Filename = text.Valid(f.File)
		t.functions[f] = function
	}
	l := t.addLocation(t.profile.Mapping[0], function)
	l.Line[0].Line = line
	t.frames[s] = l
	t.used += nameCost + 2*len(s)
	return l
}
