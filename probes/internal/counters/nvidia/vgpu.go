//go:build linux

package nvidia

import (
	"context"
	"strings"

	"github.com/gtrace/gtrace/internal/counter"
)

// vgpuQuantities are by section and key, in lower case, since drivers write both Gpu and GPU.
var vgpuQuantities = map[[2]string]quantity{
	{"fb memory usage", "total"}: memory(counter.MemoryTotal),
	{"fb memory usage", "used"}:  memory(counter.MemoryUsed),
	{"utilization", "gpu"}:       share(counter.Busy),
	{"utilization", "memory"}:    share(counter.MemoryBusy),
	{"utilization", "encoder"}:   share(counter.EngineBusy("encoder")),
	{"utilization", "decoder"}:   share(counter.EngineBusy("decoder")),
}

func (r *reader) askVGPUs(ctx context.Context) (reading, error) {
	answer, err := r.smi.ask(ctx, vgpuFeed, "vgpu", "-q")
	if err != nil {
		return reading{}, err
	}
	return parseVGPUs(answer), nil
}

// parseVGPUs reads the indented text of vgpu -q, which has no other format.
func parseVGPUs(answer string) reading {
	r := reading{virtual: map[string][]counter.VGPU{}}
	var (
		gpu, section  string
		sectionIndent int
		current       *counter.VGPU
	)
	for line := range strings.Lines(answer) {
		text := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if text == "" {
			continue
		} else if indent <= sectionIndent {
			section = ""
		}
		key, value, isPair := strings.Cut(text, ":")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		switch {
		case indent == 0:
			var valid bool
			current = nil
			if gpu, valid = address(strings.TrimPrefix(text, "GPU")); !valid {
				r.problems = append(r.problems, notUnderstood(vgpuFeed, text))
			}
		case key == "vgpu id" && gpu != "" && whole.MatchString(value):
			r.virtual[gpu] = append(r.virtual[gpu], counter.VGPU{ID: value, Kind: "vgpu"})
			current, section = &r.virtual[gpu][len(r.virtual[gpu])-1], ""
		case key == "vgpu id":
			current = nil
			r.problems = append(r.problems, notUnderstood(vgpuFeed, text))
		case current == nil:
		case !isPair:
			section, sectionIndent = key, indent
		case absent(value):
		case key == "vgpu name":
			current.Type = value
		case key == "mdev uuid", key == "vgpu uuid" && current.Alias == "": // libvirt knows the former
			current.Alias = value
		default:
			if q, known := vgpuQuantities[[2]string{section, key}]; known {
				r.add(counter.Sample{GPU: gpu, VGPU: current.ID}, q, value)
			}
		}
	}
	return r
}
