package export

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

var formats = []Format{Perfetto, Pprof, JSONL, CSV}

func newWriter(t testing.TB, format Format, out io.Writer) Writer {
	t.Helper()
	w, err := NewWriter(format, out)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func kernel() *event.Event {
	return &event.Event{
		Kind: event.KindKernel, Name: "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float> >(int)",
		Time: 1_800_000_000e9, TID: 4812, Thread: "python", GPU: "0000:17:00.0", Stream: "0x5581c0de", Launch: 1,
		Process: &event.Process{ID: event.ProcessID{Host: "node01", PID: 4812}, WorldRank: event.Some(0)},
		Span:    event.Span{Timing: event.Bound, Start: 1_800_000_000e9, Duration: 5000, Batch: 1},
		Grid:    [3]uint32{64, 1, 1}, Block: [3]uint32{256, 1, 1}, NamedBy: "stub",
	}
}

func TestUnknownFormatNamesTheKnownOnes(t *testing.T) {
	if _, err := NewWriter("xml", io.Discard); err == nil || !strings.Contains(err.Error(), "jsonl") {
		t.Errorf("got %v", err)
	}
}

func TestWriteErrorsReachTheCaller(t *testing.T) {
	for _, format := range formats {
		reader, closed := io.Pipe()
		_ = reader.Close()
		w := newWriter(t, format, closed)
		if err := errors.Join(w.Write(kernel()), w.Close()); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}

func TestRepeatedEventDoesNotAllocate(t *testing.T) {
	for _, format := range []Format{Pprof, JSONL, CSV} {
		w, e := newWriter(t, format, io.Discard), kernel()
		e.Stack = []string{"step (train.py:9)"}
		if n := testing.AllocsPerRun(100, func() { _ = w.Write(e) }); n != 0 {
			t.Errorf("%s: %v allocations", format, n)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, format := range []Format{Pprof, JSONL, CSV} {
		b.Run(string(format), func(b *testing.B) {
			w, e := newWriter(b, format, io.Discard), kernel()
			for b.Loop() {
				if err := w.Write(e); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
