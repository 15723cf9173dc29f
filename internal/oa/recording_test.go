package oa

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/intel"
)

// readAll goes on after damage.
func readAll(file []byte, visit func(*Recording, *event.Event)) error {
	r, err := OpenRecording(bytes.NewReader(file))
	for err == nil || r != nil && errors.As(err, new(*DamageError)) {
		var e *event.Event
		if e, err = r.Next(); err == nil {
			visit(r, e)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// wantTracks compares the losses and each gpu_busy as "start+length=value", in milliseconds from start.
func wantTracks(t *testing.T, file []byte, start int64, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	err := readAll(file, func(_ *Recording, e *event.Event) {
		span := fmt.Sprintf(" %.0f+%.0f", math.Abs(float64(e.Time-start))/1e6, float64(e.HostDuration.Value)/1e6)
		if e.Name == counter.Busy {
			got[e.VGPU] += fmt.Sprint(span, "=", e.Value)
		} else if e.Kind == event.KindLost || e.Name == event.NoteCutShort {
			got[e.Name] += span
		}
	})
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, tracks (-want +got):\n%s", err, diff)
	}
}

func TestLongRunsAreCutAndZerosFillTheRest(t *testing.T) {
	g := intel.Skylake
	u, half := g.NewUnit(1), g.Shares(1, 500, 80, 0, 0)
	u.Timestamp = 1<<32 - 100
	start := u.CPUTime()
	wantTracks(t, u.Record(half, half, half, g.Shares(2, 10, 40, 0, 0), half), start, map[string]string{
		"0x1": " 0+1000=80 1000+500=80 1500+10=0 1510+500=80", "0x2": " 0+1500=0 1500+10=40 1510+500=0",
		"global": " 0+1000=80 1000+500=80 1500+10=40 1510+500=80",
	})
}

func TestNoSampleCoversALoss(t *testing.T) {
	g := intel.Skylake
	for name, loss := range map[string][]byte{"OA reports lost": intel.ReportLost, "OA buffer lost": intel.BufferLost, "damaged recording": []byte("junk of odd length.")} {
		u := g.NewUnit(1)
		start := u.CPUTime()
		file := slices.Concat(u.Header("RenderBasic"), u.ClockPair(), u.Run(g.Shares(1, 1, 10, 0, 0), g.Shares(2, 2, 20, 0, 0), g.Shares(2, 7, 99, 0, 0)),
			loss, u.Run(g.Shares(2, 3, 30, 0, 0)), u.End())
		wantTracks(t, file, start, map[string]string{
			"0x1": " 0+1=10 1+2=0 10+3=0", "0x2": " 0+1=0 1+2=20 10+3=30", "global": " 0+1=10 1+2=20 10+3=30", name: " 3+7",
		})
	}
}

func TestOneWrongTimestampShiftsNothing(t *testing.T) {
	g := intel.Skylake
	for _, wrong := range []uint64{1 << 30, 3 << 30} {
		u, step := g.NewUnit(1), g.Shares(1, 1, 10, 0, 0)
		start := u.CPUTime()
		file := slices.Concat(u.Header("RenderBasic"), u.ClockPair(), u.Run(step, step))
		u.Timestamp += wrong
		file = append(file, u.Run(step)...)
		u.Timestamp -= wrong
		wantTracks(t, slices.Concat(file, u.Run(step), u.End()), start, map[string]string{
			"0x1": " 0+1=10 3+1=10", "global": " 0+1=10 3+1=10", "OA reports far apart": " 1+2",
		})
	}
}

func TestADumpMayHaveReportsBeforeItsFirstClockPair(t *testing.T) {
	g := intel.Skylake
	u := g.NewUnit(1)
	start := u.CPUTime()
	file := slices.Concat(u.Header("RenderBasic"), u.Run(g.Shares(1, 4, 10, 0, 0), g.Shares(1, 4, 30, 0, 0)), u.ClockPair(), u.End())
	wantTracks(t, file, start, map[string]string{"0x1": " 0+8=20", "global": " 0+8=20"})
	wantTracks(t, file[:len(file)-1], start, map[string]string{"0x1": " 0+8=20", "global": " 0+8=20", event.NoteCutShort: " 8+0"})
}

func TestEverNewContextsTakeNoMoreMemory(t *testing.T) {
	g := intel.Skylake
	var steps []intel.Step
	for context := range uint32(3 * maxContexts) {
		steps = append(steps, g.Shares(context, 1, 50, 0, 0))
	}
	held, ends := 0.0, map[string]int64{}
	err := readAll(g.NewUnit(1).Record(steps...), func(r *Recording, e *event.Event) {
		if e.Name != GPUTime || e.VGPU == counter.Global {
			return
		}
		if len(r.sampled) > maxContexts || e.Time < ends[e.VGPU] {
			t.Fatalf("with %d contexts held, %s has a sample at %d, and one up to %d", len(r.sampled), e.VGPU, e.Time, ends[e.VGPU])
		}
		held, ends[e.VGPU] = held+e.Value, e.Time+e.HostDuration.Value
	})
	if err != nil || held != 3*maxContexts*1e6 {
		t.Errorf("error %v, and the contexts held the GPU for %v ns", err, held)
	}
}

// The files in testdata were made up by the fuzzer, from these seeds.
func FuzzRecording(f *testing.F) {
	for _, g := range intel.GPUs {
		u := g.NewUnit(1)
		f.Add(slices.Concat(u.Record(g.Shares(1, 1, 50, 20, 10), g.Shares(2, 1, 50, 20, 10)), intel.ReportLost, u.Run(g.Shares(1, 1, 5, 2, 1)), u.End()))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		latest := map[[2]string]int64{}
		_ = readAll(file, func(_ *Recording, e *event.Event) {
			track := [2]string{e.Name, e.VGPU}
			if e.Time < 0 || e.HostDuration.Value < 0 || !(e.Value >= 0) || math.IsInf(e.Value, 0) || e.Kind == event.KindCounter && e.Time <= latest[track] {
				t.Fatalf("%s of %s is %v at %d for %d, after one at %d", e.Name, e.VGPU, e.Value, e.Time, e.HostDuration.Value, latest[track])
			}
			latest[track] = e.Time
		})
		// The reports of the seeds start there.
		s := streamOf(intel.Skylake)
		_ = s.Add(file[min(len(file), len(intel.Skylake.Header(""))):], Context.String)
		s.Take("")
	})
}
