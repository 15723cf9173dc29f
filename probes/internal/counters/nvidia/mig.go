//go:build linux

package nvidia

import (
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/counter"
)

var (
	listedGPU = regexp.MustCompile(`^GPU \d+: .*\(UUID: (\S+)\)`)
	listedMIG = regexp.MustCompile(`^\s+MIG\s+(\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)`)
)

// fullQuery is what is needed of -q -x, and is the same in schemas 12 and 13.
type fullQuery struct {
	XMLName xml.Name `xml:"nvidia_smi_log"`
	GPUs    []struct {
		BusID   string `xml:"id,attr"`
		UUID    string `xml:"uuid"`
		Devices []struct {
			Index   string `xml:"index"`
			GPU     string `xml:"gpu_instance_id"`
			Compute string `xml:"compute_instance_id"`
			Used    string `xml:"fb_memory_usage>used"`
			Total   string `xml:"fb_memory_usage>total"`
		} `xml:"mig_devices>mig_device"`
	} `xml:"gpu"`
}

// askMIG runs the slow full query, which alone has the instances' memory, on the GPUs in MIG mode.
func (r *reader) askMIG(ctx context.Context) (reading, error) {
	devices := r.board.partitioned()
	if len(devices) == 0 {
		return reading{virtual: map[string][]counter.VGPU{}}, nil
	}
	query, err := r.smi.ask(ctx, migFeed, "-q", "-x", "-i", strings.Join(slices.Sorted(maps.Keys(devices)), ","))
	if err != nil {
		return reading{}, err
	}
	// It fails if any GPU is broken, but still lists the others.
	list, err := r.smi.ask(ctx, migFeed, "-L")
	instances, parseError := parseMIG(query, list, devices)
	instances.problems = append(instances.problems, err)
	return instances, parseError
}

func parseMIG(query, list string, devices map[string]device) (reading, error) {
	var answer fullQuery
	if err := xml.NewDecoder(strings.NewReader(query)).Decode(&answer); err != nil {
		return reading{}, failed(migFeed, fmt.Errorf("read its XML: %w", err))
	}
	names := parseList(list)
	r := reading{virtual: map[string][]counter.VGPU{}}
	for _, g := range answer.GPUs {
		gpu, _ := address(g.BusID) // one that has none is not among the devices
		for _, d := range g.Devices {
			numbers := []string{devices[gpu].index, d.GPU, d.Compute}
			if slices.ContainsFunc(numbers, func(n string) bool { return !whole.MatchString(n) }) {
				r.problems = append(r.problems, notUnderstood(migFeed, strings.Join(append(numbers, g.BusID), " ")))
				continue
			}
			v := names[migDevice{g.UUID, d.Index}]
			v.ID, v.Kind = "mig"+strings.Join(numbers, "."), "mig"
			r.virtual[gpu] = append(r.virtual[gpu], v)
			owner := counter.Sample{GPU: gpu, VGPU: v.ID}
			r.add(owner, memory(counter.MemoryUsed), d.Used)
			r.add(owner, memory(counter.MemoryTotal), d.Total)
		}
	}
	return r, nil
}

// A migDevice is a GPU's UUID, and an index within it.
type migDevice struct{ gpu, index string }

// parseList returns the UUIDs and profiles, which only -L has.
func parseList(list string) map[migDevice]counter.VGPU {
	names := map[migDevice]counter.VGPU{}
	var gpu string
	for line := range strings.Lines(list) {
		if match := listedGPU.FindStringSubmatch(line); match != nil {
			gpu = match[1]
		} else if match := listedMIG.FindStringSubmatch(line); match == nil {
			gpu = "" // such as a GPU that could not be read
		} else if gpu != "" {
			names[migDevice{gpu, match[2]}] = counter.VGPU{Type: match[1], Alias: match[3]}
		}
	}
	return names
}
