package oa

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/testbed/intel"
)

var end = intel.Step{Context: intel.NoContext}

func streamOf(gpu intel.GPU) *Stream {
	platform, _ := PlatformOf(gpu.DeviceID)
	platform.TimestampHz = gpu.TimestampHz
	return NewStream(Device{platform, gpu.EUs})
}

// byOwner returns one counter's values.
func byOwner(samples []counter.Sample, name string) map[string]float64 {
	values := map[string]float64{}
	for _, s := range samples {
		if s.Name == name {
			values[s.VGPU] = s.Value
		}
	}
	return values
}

func wantBusy(t *testing.T, gpu intel.GPU, records []byte, wantLost bool, want map[string]float64) []counter.Sample {
	t.Helper()
	s := streamOf(gpu)
	if err := s.Add(records, Context.String); err != nil {
		t.Fatal(err)
	}
	samples, lost := s.Take("")
	got := byOwner(samples, counter.Busy)
	for owner, value := range want {
		if found, ok := got[owner]; !ok || found != value || len(got) != len(want) || lost != wantLost {
			t.Fatalf("%s: busy is %v and lost %t, want %v and %t", gpu.Name, got, lost, want, wantLost)
		}
	}
	return samples
}

// This test and the next two are of the three mistakes in gputop's filter.
func TestContextsThatShareTheirLowByteStayApart(t *testing.T) {
	for _, g := range intel.GPUs {
		records := g.NewUnit(1).Run(g.Shares(0x21, 1, 40, 0, 0), g.Shares(0x121, 1, 80, 0, 0), g.Shares(0x100021, 2, 100, 0, 0), end)
		wantBusy(t, g, records, false, map[string]float64{"0x21": 10, "0x121": 20, "0x100021": 50, counter.Idle: 0, counter.Global: 80})
	}
}

func TestAnIDWithoutItsValidBitIsNobodys(t *testing.T) {
	for _, g := range []intel.GPU{intel.Broadwell, intel.Skylake, intel.IceLake} {
		stale := g.Shares(0x21, 1, 10, 0, 0)
		stale.Stale = true
		wantBusy(t, g, g.NewUnit(1).Run(g.Shares(0x21, 1, 80, 0, 0), stale, end), false, map[string]float64{"0x21": 40, counter.Idle: 5, counter.Global: 45})
	}
}

func TestADifferenceBelongsToTheEarlierReport(t *testing.T) {
	g := intel.Skylake
	records := g.NewUnit(1).Run(g.Shares(1, 1, 100, 0, 0), g.Shares(2, 3, 0, 0, 0), intel.Step{Context: 3})
	wantBusy(t, g, records, false, map[string]float64{"0x1": 25, "0x2": 0, counter.Idle: 0, counter.Global: 25})
}

func TestAnIDHas21BitsBeforeGeneration11(t *testing.T) {
	for name, g := range map[string]intel.GPU{"0x21": intel.Skylake, "0x40000021": intel.IceLake} {
		wantBusy(t, g, g.NewUnit(1).Run(g.Shares(0x40000021, 1, 50, 0, 0), end), false, map[string]float64{name: 50, counter.Idle: 0, counter.Global: 50})
	}
}

func TestAnIntervalMayHoldManyWraps(t *testing.T) {
	g := intel.TigerLake
	records := g.NewUnit(1).Run(append(slices.Repeat([]intel.Step{g.Shares(1, 2000, 90, 60, 30)}, 300), end)...)
	samples := wantBusy(t, g, records, false, map[string]float64{"0x1": 90, counter.Idle: 0, counter.Global: 90})
	for name, want := range map[string]float64{EUActive: 60, EUStall: 30, counter.Frequency: 1000, ThreadsDispatched: 6e8, GPUTime: 600e9} {
		if got := byOwner(samples, name)["0x1"]; got != want || samples[0].Over != 10*time.Minute {
			t.Errorf("%s is %v over %v, want %v over ten minutes", name, got, samples[0].Over, want)
		}
	}
}

func TestALossIsNeverBridged(t *testing.T) {
	g := intel.Skylake
	for _, loss := range []struct {
		record       []byte
		milliseconds uint64
	}{{intel.ReportLost, 5}, {intel.BufferLost, 5}, {nil, 4000}} {
		u := g.NewUnit(1)
		records := slices.Concat(u.Run(g.Shares(1, 1, 20, 0, 0), g.Shares(1, loss.milliseconds, 100, 0, 0)), loss.record, u.Run(g.Shares(2, 1, 40, 0, 0), end))
		if samples := wantBusy(t, g, records, true, map[string]float64{"0x1": 10, "0x2": 20, counter.Idle: 0, counter.Global: 30}); samples[0].Over != 2*time.Millisecond {
			t.Errorf("the samples cover %v, want 2ms", samples[0].Over)
		}
	}
}

func TestVGPUsHostAndIdleAddUpToGlobal(t *testing.T) {
	owners := map[Context]string{0x21: "1", 0x121: "2", 0x22: "3", 1: counter.Host, 2: counter.Host}
	rapid.Check(t, func(t *rapid.T) {
		g := rapid.SampledFrom(intel.GPUs).Draw(t, "gpu")
		u, s := g.NewUnit(rapid.Uint64().Draw(t, "seed")), streamOf(g)
		u.Timestamp = rapid.Uint64().Draw(t, "timestamp")
		// pending is the step that the next report will show, unless a loss comes first.
		var pending *intel.Step
		for range rapid.IntRange(1, 3).Draw(t, "intervals") {
			planted := map[string]float64{}
			for range rapid.IntRange(0, 30).Draw(t, "steps") {
				step, records := drawStep(t, g), []byte(nil)
				if rapid.IntRange(0, 9).Draw(t, "loss") == 9 {
					pending, records = nil, intel.BufferLost
				}
				if err := s.Add(slices.Concat(records, u.Run(step)), func(c Context) string { return owners[c] }); err != nil {
					t.Fatal(err)
				}
				if pending != nil {
					owner, ok := owners[Context(pending.Context)]
					if !ok || pending.Stale {
						owner = counter.Idle
					}
					planted[owner] += float64(pending.Threads)
				}
				pending = &step
			}
			samples, _ := s.Take("")
			for owner, want := range planted {
				if got := byOwner(samples, ThreadsDispatched)[owner]; got != want {
					t.Fatalf("%s has %v threads, want %v", owner, got, want)
				}
			}
			// Each time is cut to whole nanoseconds.
			for name, slack := range map[string]float64{counter.Busy: 1e-9, EUActive: 1e-9, EUStall: 1e-9, ThreadsDispatched: 0, GPUTime: 5} {
				values, sum := byOwner(samples, name), 0.0
				for owner, value := range values {
					if owner != counter.Global {
						sum += value
					}
				}
				if math.Abs(sum-values[counter.Global]) > slack || len(planted) > 0 && len(values) < 2 {
					t.Fatalf("the parts of %s come to %v: %v", name, sum, values)
				}
			}
		}
	})
}

func drawStep(t *rapid.T, g intel.GPU) intel.Step {
	clocks := rapid.Uint64Range(1, math.MaxUint32).Draw(t, "clocks")
	active := rapid.Uint64Range(0, clocks*uint64(g.EUs)).Draw(t, "active")
	return intel.Step{
		Context: rapid.SampledFrom([]uint32{0x21, 0x121, 0x22, 1, 2, intel.NoContext}).Draw(t, "context"),
		Stale:   g.Generation < 12 && rapid.IntRange(0, 5).Draw(t, "stale") == 5,
		Ticks:   rapid.Uint32Range(1, uint32(2*g.TimestampHz)).Draw(t, "ticks"), Clocks: uint32(clocks),
		Busy: rapid.Uint64Range(0, clocks).Draw(t, "busy"), Active: active, Stall: rapid.Uint64Range(0, clocks*uint64(g.EUs)-active).Draw(t, "stall"),
		Threads: rapid.Uint64Range(0, 1<<36).Draw(t, "threads"),
	}
}
