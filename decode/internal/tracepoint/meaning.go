package tracepoint

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A meaning names the event of a tracepoint, or of a pair without its endings.
type meaning struct {
	name string
	// take moves the values that have a field of their own into the event.
	take func(*event.Event, *values)
}

var meanings = map[string]meaning{
	"amdkfd:kfd_map_memory_to_gpu":                          {name: "map_memory"},
	"amdkfd:kfd_kgd2kfd_schedule_evict_and_restore_process": {name: "evict_scheduled"},
	"amdkfd:kfd_evict_process_worker":                       {name: "evict_worker"},
	"amdkfd:kfd_restore_process_worker":                     {name: "restore_worker"},
	"amdgpu:amdgpu_vm_bo_map":                               {"vm_map", takePages},
	"amdgpu:amdgpu_vm_bo_unmap":                             {"vm_unmap", takePages},
	"amdgpu:amdgpu_bo_move":                                 {"buffer_move", takeMove},
}

// nameOf leaves a tracepoint that is not in the table the kernel's name.
func nameOf(tracepoint string) string {
	if m, known := meanings[tracepoint]; known {
		return m.name
	}
	_, name, _ := strings.Cut(tracepoint, ":")
	if slices.Contains([]string{"", event.Migrate, event.PageFault, event.QueueEviction}, name) {
		return "tracepoint " + tracepoint // it must not count as a stall
	}
	return name
}

// addValues puts a hit's values into its event. Those with no field of their own go in the message.
func addValues(e *event.Event, v values) {
	if take := meanings[e.Driver.Tracepoint].take; take != nil {
		take(e, &v)
	}
	var words []string
	if e.Message != "" {
		words = append(words, e.Message)
	}
	for _, value := range v {
		if value.Name == "pStatusMsg" {
			e.Driver.Outcome = strings.ToLower(value.Text)
		} else {
			words = append(words, value.Name+"="+value.Text)
		}
	}
	e.Message = strings.Join(words, " ")
}

func takePages(e *event.Event, v *values) {
	// A GPU's pages have this size whatever the host's have.
	const pageSize = 4096
	first, last := v.number("start"), v.number("last")
	if first.OK && last.OK && first.Value <= last.Value && last.Value < math.MaxUint64/pageSize {
		e.Address, e.Bytes = event.Some(first.Value*pageSize), event.Some((last.Value-first.Value+1)*pageSize)
		v.drop("start", "last")
	}
}

// takeMove leaves the GPU's end absent, since the tracepoint does not say which it is.
func takeMove(e *event.Event, v *values) {
	if e.Bytes = v.number("bo_size"); e.Bytes.OK {
		v.drop("bo_size")
	}
	const vram = 2 // TTM numbers system memory 0 and 1
	from, to := v.number("old_placement"), v.number("new_placement")
	switch {
	case from.OK && from.Value < vram && to.Value == vram:
		e.From = event.Host
	case to.OK && to.Value < vram && from.Value == vram:
		e.To = event.Host
	default:
		return
	}
	v.drop("old_placement", "new_placement")
}

type values []record.TracepointValue

func (v *values) number(name string) event.Optional[uint64] {
	for _, value := range *v {
		if value.Name != name {
			continue
		}
		if n, err := strconv.ParseUint(value.Text, 10, 64); err == nil {
			return event.Some(n)
		}
	}
	return event.Optional[uint64]{}
}

func (v *values) drop(names ...string) {
	*v = slices.DeleteFunc(*v, func(value record.TracepointValue) bool { return slices.Contains(names, value.Name) })
}
