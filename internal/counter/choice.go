package counter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
)

// All is the Choice of every counter.
const All = "all"

// A Choice is the flag --vgpu: an ID, an alias, Global or All. The zero Choice keeps all.
type Choice string

// Set takes an id as people type it.
func (c *Choice) Set(flag string) error {
	if *c = Choice(strings.ToLower(strings.TrimSpace(flag))); *c == "" {
		return errors.New("write an id that gtrace gpus lists, global or all")
	}
	return nil
}

func (c *Choice) String() string { return "" }

// Type names the flag's value in help.
func (c *Choice) Type() string { return "ID|global|all" }

// IsOne reports whether the Choice names one virtual GPU.
func (c Choice) IsOne() bool { return c != "" && c != All && c != Global }

// Names reports whether the Choice is this virtual GPU's ID or alias.
func (c Choice) Names(v VGPU) bool {
	return strings.EqualFold(string(c), v.ID) || v.Alias != "" && strings.EqualFold(string(c), v.Alias)
}

// Keeps reports whether an event belongs to a Choice that is no alias. All but counters do.
func (c Choice) Keeps(e *event.Event) bool {
	return e.Kind != event.KindCounter || c.Has(e.VGPU)
}

// Has reports whether a Choice that is no alias has the counters with this VGPU.
func (c Choice) Has(vgpu string) bool {
	return c == "" || c == All || strings.EqualFold(vgpu, string(c))
}

// Among returns the Choice with an ID in place of an alias, or an error that lists the known IDs.
func (c Choice) Among(gpus []GPU) (Choice, error) {
	if !c.IsOne() {
		return c, nil
	}
	var known []string
	for _, gpu := range gpus {
		if gpu.Vendor == Intel && (c == Host || c == Idle) {
			return c, nil
		}
		for _, v := range gpu.Virtual {
			if c.Names(v) {
				return Choice(v.ID), nil
			}
			known = append(known, v.ID)
		}
	}
	if c == "0" { // as in gputop
		return Global, nil
	} else if known == nil {
		return c, fmt.Errorf("no virtual GPU has the id %q, and none was found: use global or all", string(c))
	}
	return c, fmt.Errorf("no virtual GPU has the id %q: use %s, global or all", string(c), strings.Join(known, ", "))
}
