package oa

import "github.com/gtrace/gtrace/internal/counter"

// The counters that only OA gives.
const (
	EUActive          = "eu_active"
	EUStall           = "eu_stall"
	ThreadsDispatched = "threads_dispatched"
	// GPUTime is how long a context held the GPU, busy or not.
	GPUTime = "gpu_time"
)

// Totals are sums of the differences between adjacent reports.
type Totals struct {
	// Ticks are the timestamp's, and Clocks the GPU's own, whose rate varies.
	Ticks, Clocks uint64
	// Busy is in clocks. Active and Stall are in clocks too, summed over the execution units.
	Busy, Active, Stall uint64
	Threads             uint64
}

// Add adds other totals.
func (t *Totals) Add(other Totals) {
	t.Ticks += other.Ticks
	t.Clocks += other.Clocks
	t.Busy += other.Busy
	t.Active += other.Active
	t.Stall += other.Stall
	t.Threads += other.Threads
}

// AppendSamples appends the counters of one owner's part of an interval. Shares are of the whole
// interval, so that all parts add up to it. The frequency is the mean of the part.
func (d Device) AppendSamples(to []counter.Sample, gpu, vgpu string, part, whole Totals) []counter.Sample {
	add := func(name, unit string, value float64) {
		to = append(to, counter.Sample{Name: name, Unit: unit, Value: value, GPU: gpu, VGPU: vgpu, Over: d.Duration(int64(whole.Ticks))})
	}
	if clocks := float64(whole.Clocks); clocks > 0 {
		add(counter.Busy, counter.Percent, 100*float64(part.Busy)/clocks)
		if d.EUs > 0 {
			add(EUActive, counter.Percent, 100*float64(part.Active)/(float64(d.EUs)*clocks))
			add(EUStall, counter.Percent, 100*float64(part.Stall)/(float64(d.EUs)*clocks))
		}
	}
	add(ThreadsDispatched, counter.Count, float64(part.Threads))
	if part.Ticks > 0 {
		add(counter.Frequency, counter.Megahertz, float64(part.Clocks)*float64(d.TimestampHz)/(1e6*float64(part.Ticks)))
	}
	add(GPUTime, counter.Nanoseconds, float64(d.Duration(int64(part.Ticks))))
	return to
}
