package input_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/metrics"
	"github.com/gtrace/gtrace/internal/summary"
	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
	"github.com/gtrace/gtrace/internal/testbed/intel"
	"github.com/gtrace/gtrace/internal/text"
	"github.com/gtrace/gtrace/internal/top"
)

// A mutated file fails its checksums, so these two mutate the records and then pack them.

func FuzzRecords(f *testing.F) {
	pack := packer(f)
	for _, records := range samples(f) {
		f.Add(bytes.Join(records[:min(len(records), 100)], nil))
	}
	f.Fuzz(func(t *testing.T, records []byte) { useEveryWay(t, pack(records)) })
}

func FuzzEditedCaptures(f *testing.F) {
	pack, all := packer(f), samples(f)
	for i := range all {
		f.Add(uint8(i), uint64(i), uint8(0))
		f.Add(uint8(i), uint64(i), uint8(20))
	}
	f.Fuzz(func(t *testing.T, sample uint8, seed uint64, edits uint8) {
		useEveryWay(t, pack(bytes.Join(edited(all[int(sample)%len(all)], seed, int(edits%64)), nil)))
	})
}

// FuzzOtherInputs is for what is no capture: the logs of AMD's driver, and the recordings of Intel's.
func FuzzOtherInputs(f *testing.F) {
	f.Add([]byte(strings.ReplaceAll(`> 7 MIGRATE_START PREFETCH CPU->GPU1(0x55d0) [0x7f0000000000, 0x7f00001fffff]
> 8 PAGE_FAULT_START Write GPU1(0x55d0) 139637976727552
> 19 MIGRATE_END PREFETCH CPU->GPU1(0x55d0) [0x7f0000000000, 0x7f00001fffff] ERROR -12
> 20 PAGE_FAULT_END Map GPU1(0x55d0) 139637976727552
> 21 QUEUE_EVICTION SVM GPU1(0x55d0)
> 22 UNMAP_FROM_GPU MMU_NOTIFY GPU1(0x55d0) [(nil), 0xfff]
> 90 QUEUE_RESTORE UNKNOWN GPU1(0x55d0)
> 91 DROPPED 12
`, "> ", "ROCr HMM event: ")))
	f.Add([]byte("5 1000 -42 @7f0000000(200) 0->b26e b26e:ffffffff 0\n6 2000 -42 @7f0000000(200) 0->b26e 0\n1 2a:python3\n3 1\n4 1 hang\n"))
	gpu := intel.GPUs[0]
	unit := gpu.NewUnit(1)
	f.Add(slices.Concat(unit.Record(gpu.Shares(1, 1, 50, 20, 10), gpu.Shares(2, 1, 50, 20, 10)), intel.ReportLost, unit.End()))
	f.Fuzz(useEveryWay)
}

func packer(t testing.TB) func(records []byte) []byte {
	p, err := capture.NewPacker()
	must(t, err)
	return func(records []byte) []byte {
		return append(capture.Header(), p.Pack(records, time.Unix(1, 0), time.Unix(2, 0))...)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// useEveryWay gives a file's events to all that takes events.
func useEveryWay(t *testing.T, file []byte) {
	// A job may claim a million ranks, and each report then lists the missing ones.
	fuzzing.LimitMemory(t, 512)
	stream := input.Stream{Damaged: func(error) error { return nil }}
	if stream.Add("input", bytes.NewReader(file)) != nil {
		return
	}
	var jsonl bytes.Buffer
	writers := everyWriter(t, &jsonl)
	live := map[event.ProcessID]metrics.Process{}
	counted := metrics.New(func() metrics.State { return metrics.State{Processes: slices.Collect(maps.Values(live))} })
	whole, view, ends := summary.New(), new(top.Model), new(clocks.Samples)
	start := time.Unix(0, stream.Start())
	view.Begin(start)
	scrape := func() {
		registry := prometheus.NewRegistry()
		registry.MustRegister(counted)
		_, err := registry.Gather()
		must(t, err)
	}
	// A refusal is a right answer, from the stream as from a writer.
	_ = stream.Each(t.Context(), func(e *event.Event) bool {
		for _, w := range writers {
			_ = w.Write(e)
		}
		whole.Add(e)
		view.Add(e)
		ends.Add(e)
		// The end of a process would take its series away before they are scraped.
		if e.Kind != event.KindProcess {
			counted.Add(e)
		}
		if e.Process != nil {
			live[e.Process.ID] = metrics.Process{ID: e.Process.ID, Command: e.Process.Command}
		}
		return true
	})
	for _, w := range writers {
		if marker, ok := w.(interface{ Mark([]finding.Finding) }); ok {
			marker.Mark(whole.Marks())
		}
		_ = w.Close()
	}
	counted.EndWindow(time.Now())
	scrape()
	whole.Clocks = ends.Align()

	var report, terminal bytes.Buffer
	must(t, whole.WriteJSON(&report))
	for _, object := range append(slices.Collect(bytes.Lines(jsonl.Bytes())), report.Bytes()) {
		if !json.Valid(object) {
			t.Fatalf("no JSON: %q", object)
		}
	}
	must(t, whole.WriteReport(&terminal, 100))
	must(t, whole.WriteText(&terminal, 40, 12))
	terminal.WriteString(view.Frame(start.Add(4*time.Second), top.Status{}).String())
	for line := range bytes.SplitSeq(terminal.Bytes(), []byte("\n")) {
		if bytes.ContainsFunc(line, text.IsControl) {
			t.Fatalf("a terminal would act on %q", line)
		}
	}
}

func everyWriter(t *testing.T, jsonl io.Writer) []export.Writer {
	writers := []export.Writer{
		export.NewPerfettoWriter(io.Discard, export.PerfettoOptions{Channels: true}),
		export.NewXPUTimerWriter(func() (export.File, error) { return &memoryFile{t: t}, nil }),
		export.NewInspectorWriter(func() (export.ReadableFile, error) { return &memoryFile{t: t}, nil }),
	}
	for format, out := range map[export.Format]io.Writer{export.JSONL: jsonl, export.Pprof: io.Discard, export.CSV: io.Discard, export.SVMLog: io.Discard} {
		w, err := export.NewWriter(format, out)
		must(t, err)
		writers = append(writers, w)
	}
	return writers
}

type memoryFile struct {
	bytes.Buffer
	t *testing.T
}

func (f *memoryFile) ReadAt(to []byte, offset int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(to, offset)
}

func (f *memoryFile) CommitAs(name string) error {
	if name == "" || name == ".." || bytes.ContainsAny([]byte(name), "/\x00") || len(name) > 255 {
		f.t.Errorf("%q is no name of a file in the folder", name)
	}
	return nil
}

func (f *memoryFile) Abort() {}
