package main

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/oa"
	"github.com/gtrace/gtrace/internal/oa/vgpus"
	"github.com/gtrace/gtrace/internal/text"
)

// maxListed is how many of an input's ids an error names.
const maxListed = 64

// A vgpuCut is an offline command's --vgpu and --sysfs.
type vgpuCut struct {
	choice counter.Choice
	sysfs  folder
	// owners maps the contexts of an i915-perf recording to the IDs of GVT-g's virtual GPUs.
	owners map[string]string
	// anonymous says that sysfs has virtual GPUs, and does not tell their contexts.
	anonymous bool

	seen            map[string]bool
	unlisted, found bool
}

// resolve reads sysfs. This machine's may have nothing to do with the input, so unless the user names
// it, it is read only for an id that no recording has of itself.
func (c *vgpuCut) resolve() {
	sysfs := string(c.sysfs)
	c.owners, c.seen = map[string]string{}, map[string]bool{}
	digits, isContext := strings.CutPrefix(string(c.choice), "0x")
	if id, err := strconv.ParseUint(digits, 16, 32); isContext && err == nil {
		c.choice = counter.Choice(oa.Context(id).String())
	}
	if sysfs == "" && (!c.choice.IsOne() || isContext || c.choice == counter.Idle) {
		return
	}
	all := vgpus.Find(cmp.Or(sysfs, "/sys"), vgpus.AnyGPU)
	c.anonymous = vgpus.AnyAnonymous(all)
	for _, v := range all {
		if v.Context != oa.NoContext {
			c.owners[v.Context.String()] = v.ID
		}
		if c.choice.Names(v.VGPU) || c.owners[string(c.choice)] == v.ID {
			c.choice = counter.Choice(v.ID)
		}
	}
}

// rename gives a context's counter to its virtual GPU, and notes which there are.
func (c *vgpuCut) rename(e *event.Event) {
	if e.Kind != event.KindCounter || e.VGPU == "" {
		return
	}
	e.VGPU = cmp.Or(c.owners[e.VGPU], e.VGPU)
	c.found = c.found || c.choice.Keeps(e)
	if len(c.seen) < maxListed {
		c.seen[e.VGPU] = true
	} else if !c.seen[e.VGPU] {
		c.unlisted = true
	}
}

func (c *vgpuCut) anyContext() bool {
	for id := range c.seen {
		if strings.HasPrefix(id, "0x") {
			return true
		}
	}
	return false
}

// whyUnmapped explains a --sysfs that could name none of the input's contexts, or returns "".
func (c *vgpuCut) whyUnmapped() string {
	switch {
	case len(c.owners) > 0 || !c.anyContext():
		return ""
	case c.anonymous:
		return vgpus.NoHardwareID.Error()
	}
	return "no GVT-g vGPU with a context was found in sysfs: to name the contexts, give --sysfs the /sys of the host that made the recording"
}

// check fails, once all events have been seen, for a choice that none of them had.
func (c *vgpuCut) check() error {
	if c.found || c.choice == "" || c.choice == counter.All {
		return nil
	}
	if len(c.seen) == 0 {
		return usagef("the input has no counters of a whole or a virtual GPU: leave --vgpu out")
	}
	known := strings.Join(slices.Sorted(maps.Keys(c.seen)), ", ")
	if c.unlisted {
		known += " and more"
	}
	message := "the input has no counters of vGPU " + string(c.choice) + ": choose one of " + known
	if !strings.HasPrefix(string(c.choice), "0x") {
		message = text.Join("; ", message, c.whyUnmapped())
	}
	return usagef("%s", text.Terminal(message))
}
