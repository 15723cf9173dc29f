//go:build linux

package nvidia

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
)

// quantities are the fields of --query-gpu that are counters as they stand.
var quantities = []struct {
	field string
	quantity
}{
	{"utilization.gpu", share(counter.Busy)},
	{"utilization.memory", share(counter.MemoryBusy)},
	{"utilization.encoder", share(counter.EngineBusy("encoder"))},
	{"utilization.decoder", share(counter.EngineBusy("decoder"))},
	{"memory.used", memory(counter.MemoryUsed)},
	{"memory.total", memory(counter.MemoryTotal)},
	{"clocks.sm", frequency(counter.Frequency)},
	{"clocks.mem", frequency(counter.MemoryFrequency)},
	{"power.draw", quantity{counter.Power, counter.Watts, " W", 1}},
	{"temperature.gpu", quantity{counter.Temperature, counter.Celsius, " C", 1}},
}

// reasons are NVML's bits, under nvidia-smi's names. Idleness and the display's clock are left out,
// since they hold no job back.
var reasons = []struct {
	bit  uint64
	name string
}{
	{0x02, "applications_clocks_setting"},
	{0x04, "sw_power_cap"},
	{0x08, "hw_slowdown"},
	{0x10, "sync_boost"},
	{0x20, "sw_thermal_slowdown"},
	{0x40, "hw_thermal_slowdown"},
	{0x80, "hw_power_brake_slowdown"},
}

// Newer drivers have the new name, and so far keep the old.
const oldReasons, newReasons = "clocks_throttle_reasons.", "clocks_event_reasons."

var unknownField = regexp.MustCompile(`^Field "(.*)" is not a valid field to query`)

// A gpuLoop reads the counters of whole GPUs.
type gpuLoop struct {
	smi    smi
	period time.Duration
	fields []string
}

func newGPULoop(smi smi, period time.Duration) *gpuLoop {
	fields := []string{"pci.bus_id", "index", "count", "mig.mode.current", oldReasons + "supported", oldReasons + "active"}
	for _, q := range quantities {
		fields = append(fields, q.field)
	}
	return &gpuLoop{smi, period, append(fields, "name")}
}

// run calls answered once every GPU has had its row.
func (l *gpuLoop) run(ctx context.Context, answered func()) error {
	for {
		var unknown, stray string
		rows := 0
		err := l.smi.loop(ctx, gpuFeed, "--query-gpu="+strings.Join(l.fields, ","), l.period, func(line string) (bool, error) {
			r, count, isRow := l.parse(line)
			if match := unknownField.FindStringSubmatch(line); match != nil {
				unknown = match[1]
			} else if !isRow {
				stray = line
			} else {
				// A stray line that no row follows is the reason for a failure, and is quoted there.
				if stray != "" {
					r.problems, stray = append(r.problems, notUnderstood(gpuFeed, stray)), ""
				}
				l.smi.board.post(gpuFeed, r)
				if rows++; rows >= min(count, maxGPUs) {
					answered()
				}
			}
			return isRow, nil
		})
		if !l.doWithout(unknown) {
			return err
		}
	}
}

// doWithout renames or drops a field that this driver lacks, since one such fails the whole query.
func (l *gpuLoop) doWithout(field string) bool {
	at := slices.Index(l.fields, field)
	switch {
	case at <= 0:
		return false
	case strings.HasPrefix(field, oldReasons):
		for i := range l.fields {
			l.fields[i] = strings.Replace(l.fields[i], oldReasons, newReasons, 1)
		}
	case strings.HasPrefix(field, "utilization.") && strings.HasSuffix(field, "coder"): // they came together
		l.fields = slices.DeleteFunc(l.fields, func(f string) bool { return strings.HasSuffix(f, "coder") })
	default:
		l.fields = slices.Delete(l.fields, at, at+1)
	}
	return true
}

// parse reads a GPU's row, which also says how many GPUs there are.
func (l *gpuLoop) parse(line string) (r reading, count int, isRow bool) {
	row, complete := cells(line, len(l.fields))
	gpu, valid := address(row[0])
	if !complete || !valid {
		return r, 0, false
	}
	values := map[string]string{}
	for i, field := range l.fields {
		values[strings.Replace(field, newReasons, oldReasons, 1)] = row[i]
	}
	d := device{index: values["index"], mig: values["mig.mode.current"] == "Enabled"}
	if name := values["name"]; !strings.HasPrefix(name, "[") {
		d.model = name
	}
	r.devices = map[string]device{gpu: d}

	owner := counter.Sample{GPU: gpu, VGPU: counter.Global}
	for _, q := range quantities {
		r.add(owner, q.quantity, values[q.field])
	}
	supported, knowsSupported := mask(values[oldReasons+"supported"])
	active, knowsActive := mask(values[oldReasons+"active"])
	for _, reason := range reasons {
		if knowsActive && knowsSupported && (supported|active)&reason.bit != 0 {
			owner.Name, owner.Unit, owner.Value = "throttle_"+reason.name, counter.Flag, float64(min(active&reason.bit, 1))
			r.samples = append(r.samples, owner)
		}
	}
	count, _ = strconv.Atoi(values["count"]) // without it, one row is an answer
	return r, count, true
}

func mask(text string) (uint64, bool) {
	digits, isHex := strings.CutPrefix(text, "0x")
	bits, err := strconv.ParseUint(digits, 16, 64)
	return bits, isHex && err == nil
}
