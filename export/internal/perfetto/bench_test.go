package perfetto

import (
	"errors"
	"io"
	"runtime"
	"strconv"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// kernelWriter returns a function that writes the next launch of a job that waits after every 100.
func kernelWriter(w *Writer, timing event.Timing) func() error {
	e := call(rank(0), event.KindKernel, "", 0)
	e.GPU, e.Stream, e.NamedBy = "0000:17:00.0", ncclStream, "stub"
	e.Grid, e.Block = [3]uint32{1024, 8, 1}, [3]uint32{256, 1, 1}
	return func() error {
		e.Launch++
		e.Time += 5 * us
		e.Name = layerKernels[e.Launch%uint64(len(layerKernels))]
		e.Span = event.Span{Timing: timing, Start: e.Time, Duration: 4 * us, Batch: 1 + e.Launch/100}
		return w.Write(&e)
	}
}

func BenchmarkKernel(b *testing.B) {
	for _, timing := range []event.Timing{event.Bound, event.Device} {
		b.Run(timing.String(), func(b *testing.B) {
			var size byteCounter
			write := kernelWriter(New(&size), timing)
			b.ReportAllocs()
			for b.Loop() {
				if err := write(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(size)/float64(b.N), "bytes/event")
		})
	}
}

func BenchmarkTraining(b *testing.B) {
	events := training(4, 10, event.Bound)
	var size byteCounter
	w := New(&size)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		e := &events[i%len(events)]
		if err := w.Write(e); err != nil {
			b.Fatal(err)
		}
		e.Time += 11 * stepTime
		e.Span.Start += 11 * stepTime
	}
	b.ReportMetric(float64(size)/float64(b.N), "bytes/event")
}

func TestKernelsAreWrittenWithoutAllocation(t *testing.T) {
	write := kernelWriter(New(io.Discard), event.Bound)
	var err error
	allocations := testing.AllocsPerRun(10, func() {
		for range 1000 {
			err = errors.Join(err, write())
		}
	})
	if allocations != 0 || err != nil {
		t.Errorf("%v allocations for 1000 kernels, error %v", allocations, err)
	}
}

func TestMemoryStopsGrowing(t *testing.T) {
	w := New(io.Discard)
	// Nothing ever repeats, apart from one thread on which all ranges cross.
	peakHeap := func(from, to int) (peak uint64) {
		for i := from; i < to; i++ {
			id, p := strconv.Itoa(i), rank(i+1)
			kernel := timed(call(p, event.KindKernel, id, int64(i)), event.Bound, int64(i), int64(i+9), 1)
			kernel.Stream, kernel.Stack = id, []string{id}
			for _, e := range []event.Event{
				kernel, call(p, event.KindCollective, id, int64(i)), call(p, event.KindCounter, id, int64(i)),
				lasting(call(rank(0), event.KindRange, id, int64(i)), ms),
			} {
				if err := w.Write(&e); err != nil {
					t.Fatal(err)
				}
			}
			if i%(maxRows/4) == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapAlloc)
			}
		}
		return peak
	}
	early, late := peakHeap(0, 3*maxRows), peakHeap(3*maxRows, 9*maxRows)
	t.Logf("peak heap: %d MB early, %d MB late", early>>20, late>>20)
	if late > early+early/4 || late > 80<<20 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}
