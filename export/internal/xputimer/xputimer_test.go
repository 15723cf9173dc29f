package xputimer

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/xpureader"
)

const epoch = 1_800_000_000e9

type memoryFile struct {
	bytes.Buffer
	dir string
}

func (f *memoryFile) CommitAs(name string) error {
	return os.WriteFile(filepath.Join(f.dir, name), f.Bytes(), 0o600)
}

func (*memoryFile) Abort() {}

func process(pid, rank int) *event.Process {
	return &event.Process{ID: event.ProcessID{PID: pid}, WorldRank: event.Optional[int]{Value: rank, OK: rank >= 0}}
}

// work is launched at the epoch, and runs for 20 µs from 7 µs later.
func work(kind event.Kind, name string, launch uint64, timing event.Timing) event.Event {
	return event.Event{
		Kind: kind, Name: name, Time: epoch, Process: process(10, 0), TID: 10, Launch: launch,
		Span: event.Span{Timing: timing, Start: epoch + 7000, Duration: 20_000},
	}
}

func onHost(kind event.Kind, name string) event.Event {
	return event.Event{Kind: kind, Name: name, Time: epoch, Process: process(10, 0), HostDuration: event.Some[int64](3000)}
}

func gemm(name string, launch, kernels uint64, timing event.Timing) event.Event {
	e := work(event.KindGEMM, name, launch, timing)
	e.Count, e.GEMM = event.Some(kernels), &event.GEMM{Shape: event.Some(event.Shape{Batch: 1, M: 2, N: 3, K: 4}), DataType: "bfloat16", Trans: "NT"}
	return e
}

func collective(name string, launch uint64, timing event.Timing) event.Event {
	e := work(event.KindCollective, name, launch, timing)
	e.Bytes, e.Collective = event.Some[uint64](1000), &event.CollectiveCall{Seq: event.Some[uint64](12), DataType: "float32"}
	e.Comm = &event.Communicator{Hash: event.Some[uint64](0xab << 56), Ranks: event.Some(4), Nodes: event.Some(2)}
	return e
}

func export(t *testing.T, events ...event.Event) (ranks []xpureader.Rank, remarks string) {
	t.Helper()
	dir := t.TempDir()
	w := New(func() (File, error) { return &memoryFile{dir: dir}, nil })
	var reused event.Event
	for _, reused = range events {
		if err := w.Write(&reused); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	ranks, err := xpureader.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return ranks, strings.Join(w.Remarks(), "\n")
}

func check(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func describe(rank xpureader.Rank) (lines []string) {
	for _, r := range rank.Records {
		var details []any
		switch d := r.Details; r.Kind {
		case "matmul":
			details = []any{d.List(1), d.Text(2), d.Text(3), d.List(4), d.List(5), int32(d.Uint(6)), d.Text(7)}
		case "grouped":
			details = []any{d.Messages(1)[1].List(1), d.Text(2), d.Text(3), d.Double(4)}
		case "attention":
			details = []any{d.List(1)}
		case "nccl":
			details = []any{d.List(1), d.List(2), d.Uint(3) >> 56, d.Uint(4), d.Text(5), d.Uint(6), d.Uint(7), d.Uint(8), d.Uint(9), d.Uint(10)}
		case "memory":
			details = []any{d.Uint(1), d.Text(2)}
		case "gc":
			details = []any{d.Uint(1), d.Uint(2)}
		}
		lines = append(lines, fmt.Sprintf("%s %s #%d %d+%d delay %d %v", r.Track, r.Name, r.Count, r.Start-epoch/1000, r.Duration, r.Delay, details))
	}
	return lines
}

func TestEachKindOfRecord(t *testing.T) {
	lt := gemm("hipblasLtMatmul", 0, 0, event.Device)
	lt.GEMM.Leading, lt.GEMM.Strides, lt.GEMM.Algorithm = event.Some([3]int64{5, 6, 7}), event.Some([3]int64{8, 0, 9}), event.Some[int64](21)
	group := gemm("cublasGemmGroupedBatchedEx", 0, 0, event.Device)
	group.GEMM = &event.GEMM{Groups: []event.Shape{{Batch: 1, M: 1, N: 1, K: 1}, {Batch: 2, M: 3, N: 4, K: 5}}, DataType: "float16"}
	attention := work(event.KindAttention, "flash", 0, event.Device)
	attention.Attention = &event.Attention{Batch: 2, QueryLength: 16, KeyLength: 32, Heads: 4, HeadSize: 64, Backward: true}
	carrier := work(event.KindKernel, "nccl", 1, event.Device)
	carrier.Grid, carrier.Block = [3]uint32{2, 1, 1}, [3]uint32{64, 1, 1}
	copied, allocation := work(event.KindCopy, "cuMemcpyAsync", 0, event.Device), onHost(event.KindAlloc, "cuMemAlloc")
	copied.Bytes, copied.Direction, allocation.Bytes = event.Some[uint64](512), "HtoD", event.Some[uint64](64)
	gc, loader := onHost(event.KindGC, "gc"), onHost(event.KindRange, event.DataLoader)
	gc.Collection, loader.Sampled = &event.Collection{Collected: event.Some[uint64](9), Uncollectable: event.Some[uint64](1)}, true
	fill := work(event.KindKernel, "void fill<float, 4>(int, float*)", 0, event.Device)

	ranks, remarks := export(t, lt, gemm("rocblas_sgemm", 0, 0, event.Device), group, attention,
		carrier, collective("AllReduce", 1, event.Device), collective("AllGather", 0, event.Device), collective("Recv", 0, event.Device),
		copied, allocation, fill, fill, gc, onHost(event.KindGC, "gc"), loader, onHost(event.KindWait, "cuStreamSynchronize"))
	check(t, []string{
		"compute xpu_timer_bmm_bias_bmnk_1_2_3_4_ #1 7+20 delay 7 [[1 2 3 4] bf16 NT [5 6 7] [8 0 9] 21 cublasLtMatmul]",
		"compute xpu_timer_mm_bmnk_1_2_3_4_ #1 7+20 delay 7 [[1 2 3 4] bf16 NT [] [] -1 cublasSgemm]",
		"compute xpu_timer_grouped_mm_groups_2_ #1 7+20 delay 7 [[2 3 4 5] fp16 cublasGemmGroupedBatchedEx 242]",
		"compute xpu_timer_flash_bwd_bssh_2_16_32_256_ #1 7+20 delay 7 [[2 16 32 256]]",
		"collective xpu_timer_AllReduce_fp32_size_1000 #1 7+20 delay 7 [[2 1 1] [64 1 1] 171 1000 fp32 4 2 1201 1500 0]",
		"collective xpu_timer_AllGather_fp32_size_1000 #1 7+20 delay 7 [[] [] 171 1000 fp32 4 2 1202 3000 0]",
		"collective xpu_timer_Recv_fp32_size_1000 #1 7+20 delay 7 [[] [] 171 1000 fp32 4 2 199 1000 2]",
		"memory cuMemcpyAsync #1 7+20 delay 7 [512 H2D]",
		"host memory cuMemAlloc #1 0+3 delay 0 [64 ]",
		"compute fill<float; 4> #1 7+20 delay 7 [[]]",
		"compute fill<float; 4> #2 7+20 delay 7 [[]]",
		"host GC #1 0+3 delay 0 [9 1]",
		"host GC (counts unknown) #1 0+3 delay 0 []",
		"host torch.utils.data.dataloader@_BaseDataLoaderIter@__next__ (sampled) #1 0+3 delay 0 []",
		"host cuStreamSynchronize #1 0+3 delay 0 []",
	}, describe(ranks[0]))
	check(t, []any{"00000-00004.timeline", 10, ""}, []any{ranks[0].File, ranks[0].PID, remarks})
}

func TestTimeIsWrittenOnceAndOnlyIfMeasured(t *testing.T) {
	kernel := func(name string, launch uint64, timing event.Timing) event.Event {
		return work(event.KindKernel, name, launch, timing)
	}
	captured, stuck := kernel("captured", 0, event.Untimed), onHost(event.KindWait, "stuck")
	captured.Captured, stuck.Unfinished = true, true
	ranks, remarks := export(t,
		kernel("split", 1, event.Device), kernel("reduce", 2, event.Device), gemm("cublasGemmEx", 1, 2, event.Device),
		kernel("timed part", 3, event.Device), kernel("bound part", 4, event.Bound), gemm("cublasGemmEx", 3, 2, event.Bound),
		kernel("estimated", 5, event.Observed), gemm("cublasGemmEx", 5, 1, event.Observed),
		kernel("nccl", 6, event.Observed), collective("AllReduce", 6, event.Observed), collective("AllGather", 6, event.Observed),
		kernel("nccl", 7, event.Bound), collective("AllReduce", 7, event.Bound),
		kernel("bound", 8, event.Bound), kernel("never ended", 9, event.Untimed), captured, stuck,
	)
	check(t, []string{
		"compute xpu_timer_mm_bmnk_1_2_3_4_ #1 7+20 delay 7 [[1 2 3 4] bf16 NT [] [] -1 cublasGemmEx]",
		"compute xpu_timer_mm_bmnk_1_2_3_4_ (observed) #1 7+20 delay 7 [[]]",
		"collective xpu_timer_AllReduce_fp32_size_1000 (observed) #1 7+20 delay 7 [[] [] 171 1000 fp32 4 2 1201 0 0]",
		"compute timed part #1 7+20 delay 7 [[]]",
	}, describe(ranks[0]))
	for _, want := range []string{"no measured duration: 1 collective, 2 kernels, 1 wait, 1 gemm\n", "NVIDIA's libraries", "bandwidth: 2 records", "has the time: 1 collective"} {
		if !strings.Contains(remarks, want) {
			t.Errorf("no %q in:\n%s", want, remarks)
		}
	}
}

func TestOddNamesAndNumbersDoNotStopTheReader(t *testing.T) {
	var events []event.Event
	for _, name := range []string{"", " ", "a,b", "a\nb\rc", "\xff", "end\u00a0", "xpu_timer_host_trace", "xpu_xpu_timer_timer_", "GC"} {
		instant, long := work(event.KindKernel, name, 0, event.Device), collective(name, 0, event.Device)
		instant.Span.Duration, long.Span.Duration, long.Time, long.Collective.DataType = 0, 1<<60, 1, name
		product := gemm(name, 0, 0, event.Device)
		product.GEMM.Strides, product.GEMM.Trans, product.GEMM.DataType = event.Some([3]int64{-8, 0, 0}), name, name
		bare := work(event.KindCollective, name, 0, event.Device)
		events = append(events, instant, long, product, bare, work(event.KindGEMM, name, 0, event.Device), onHost(event.KindRange, name))
	}
	if ranks, _ := export(t, events...); len(ranks[0].Records) != len(events) {
		t.Errorf("%d records of %d events", len(ranks[0].Records), len(events))
	}
}

func TestEveryProcessWithGPUWorkGetsANumberOfItsOwn(t *testing.T) {
	by := func(p *event.Process, e event.Event) event.Event { e.Process = p; return e }
	timed := work(event.KindKernel, "k", 0, event.Device)
	ranks, remarks := export(t,
		by(process(10, -1), timed), by(process(10, 1), timed),
		by(process(11, 1), timed), by(process(12, -1), timed), by(process(13, 123456), timed),
		by(process(14, 2), work(event.KindKernel, "k", 0, event.Bound)),
		by(process(15, -1), onHost(event.KindGC, "gc")),
	)
	got := map[string][2]int{}
	for _, r := range ranks {
		got[r.File] = [2]int{r.PID, len(r.Records)}
	}
	check(t, map[string][2]int{
		"00001-00006.timeline": {10, 2}, "00003-00006.timeline": {11, 1}, "00004-00006.timeline": {12, 1}, "00005-00006.timeline": {13, 1},
	}, got)
	for _, want := range []string{"pid 11 is rank 3, pid 12 is rank 4", "no file for 1 process", "no GPU call: 1 host span"} {
		if !strings.Contains(remarks, want) {
			t.Errorf("no %q in:\n%s", want, remarks)
		}
	}
}

type discardedFile struct{ err error }

func (f discardedFile) Write(b []byte) (int, error) { return len(b), f.err }
func (discardedFile) CommitAs(string) error         { return nil }
func (discardedFile) Abort()                        {}

func TestMemoryDoesNotGrowWithRecordsOrNames(t *testing.T) {
	w := New(func() (File, error) { return discardedFile{}, nil })
	heapAfter := func(from, to int) int64 {
		padding := strings.Repeat("k", 1000)
		for i := from; i < to; i++ {
			e := work(event.KindGraph, fmt.Sprint(i, padding), 0, event.Device)
			if err := w.Write(&e); err != nil {
				t.Fatal(err)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := heapAfter(0, 40_000), heapAfter(40_000, 100_000); after-before > 256<<10 {
		t.Errorf("the heap grew by %d bytes", after-before)
	}
	if err := w.Close(); err != nil || !strings.Contains(w.Remarks()[0], otherNames) {
		t.Errorf("%v, %q", err, w.Remarks())
	}
}

func TestAFailedWriteReachesTheCaller(t *testing.T) {
	full := errors.New("full")
	w, e := New(func() (File, error) { return discardedFile{full}, nil }), onHost(event.KindWait, "wait")
	if err := errors.Join(w.Write(&e), w.Close()); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func TestSheddingIsRemarkedOn(t *testing.T) {
	second := event.Event{Kind: event.KindLost, Name: event.ShedName([]string{event.ShedKernels, event.ShedPolls})}
	if _, remarks := export(t, second, work(event.KindKernel, "k", 1, event.Device)); !strings.Contains(remarks, "shed for a time: kernels, polls;") {
		t.Errorf("%q", remarks)
	}
}
