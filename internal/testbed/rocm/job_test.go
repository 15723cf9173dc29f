//go:build linux

package rocm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// runJob takes a job through its life, and returns what it did after the gate.
func runJob(t *testing.T, options Options) Truth {
	t.Helper()
	job := Start(t, options)
	check(t, job.Run())
	check(t, job.Quit())
	return must(job.TruthAfterGate())(t)
}

func countBy[T any, Key comparable](all []T, key func(T) Key) map[Key]int {
	counts := map[Key]int{}
	for _, item := range all {
		counts[key(item)]++
	}
	return counts
}

type launch struct {
	gpu          int
	name, symbol string
	grid, block  [3]uint32
}

func launchOfCall(c Call) launch { return launch{c.GPU, c.Name, c.Symbol, c.Grid, c.Block} }

func launchOfPacket(p Packet) launch {
	return launch{p.GPU, p.Name, p.Symbol, p.Workgroups(), p.Workgroup}
}

func jobsKernels(truth Truth) []Packet {
	return filter(truth.Kernels(), func(p Packet) bool { return !strings.HasPrefix(p.Name, "__amd_rocclr_") })
}

// The job names a kernel by its host symbol, and the emulator by the code in VRAM.
func TestEmulatorRunsWhatTheJobLaunchedOnEveryROCm(t *testing.T) {
	wanted := map[Workload]int{Train: 3 * 2 * 14, Threads: 8 * 500, SharedStream: 8 * 500, Modules: 8,
		Packets: 2*(256+100+60+2+2+3) + 4, ShortQueues: 60, BusyQueues: 32 * 500}
	Each(t, func(t *testing.T, version ROCm) {
		for workload, count := range wanted {
			t.Run(string(workload), func(t *testing.T) {
				truth := runJob(t, Options{ROCm: version, Workload: workload, KernelTime: time.Microsecond})
				kernels := jobsKernels(truth)
				launched, ran := countBy(truth.Of(testbed.KindKernel), launchOfCall), countBy(kernels, launchOfPacket)
				for key, times := range launched {
					if ran[key] != times {
						t.Fatalf("%+v was launched %d times and ran %d times", key, times, ran[key])
					}
				}
				if len(kernels) != count {
					t.Errorf("%d kernels ran, want %d", len(kernels), count)
				}
			})
		}
	})
}

func TestBurstRunsInOrderAndWrapsItsRing(t *testing.T) {
	const launches = 40_000 // HIP's rings hold 16,384
	truth := runJob(t, Options{Workload: Burst, Launches: launches})
	same := func(c Call, p Packet) bool { return launchOfCall(c) == launchOfPacket(p) }
	if kernels := truth.Kernels(); len(kernels) != launches || !slices.EqualFunc(truth.Of(testbed.KindKernel), kernels, same) {
		t.Errorf("the %d kernels that ran are not the %d launched", len(kernels), launches)
	}
}

func TestGraphsReplayOnEveryROCm(t *testing.T) {
	Each(t, func(t *testing.T, version ROCm) {
		truth := runJob(t, Options{ROCm: version, Workload: Graphs})
		byGraph := countBy(jobsKernels(truth), func(p Packet) uint32 { return p.Workgroups()[1] })
		captured := countBy(truth.Of(testbed.KindKernel), func(c Call) bool { return c.Captured })
		if byGraph[1] != 2*40 || byGraph[2] != 2*5 || captured[true] != 5 || captured[false] != 0 {
			t.Errorf("kernels by graph: %v; launches by capture: %v", byGraph, captured)
		}
	})
}

func TestLateModulesShareAnAddressOnEveryROCm(t *testing.T) {
	Each(t, func(t *testing.T, version ROCm) {
		objects := map[string]uint64{}
		for _, kernel := range runJob(t, Options{ROCm: version, Workload: Modules}).Kernels() {
			objects[kernel.Name] = kernel.KernelObject
		}
		if objects["late1_gemm"] == 0 || objects["late1_gemm"] != objects["late2_gemm"] {
			t.Errorf("kernel objects: %x", objects)
		}
	})
}

func TestHIPGivesKernelsSignalsOnlyWhenForcedOnEveryROCm(t *testing.T) {
	Each(t, func(t *testing.T, version ROCm) {
		for _, forced := range []bool{false, true} {
			kernels := jobsKernels(runJob(t, Options{ROCm: version, ForceProfiling: forced}))
			if stamped := countBy(kernels, func(p Packet) bool { return p.Stamped }); stamped[forced] == 0 || stamped[!forced] > 0 {
				t.Errorf("with ForceProfiling %v, kernels by timestamp: %v", forced, stamped)
			}
		}
	})
}

// ROCr converts the ticks by itself, through the driver's clock counters.
func TestROCrReportsTheLoggedTimesOnEveryROCm(t *testing.T) {
	Each(t, func(t *testing.T, version ROCm) {
		for _, workload := range []Workload{Packets, Memory} {
			truth := runJob(t, Options{ROCm: version, Workload: workload})
			var spans []Span
			for _, packet := range truth.Packets {
				spans = append(spans, packet.Span)
			}
			for _, transfer := range truth.Copies {
				spans = append(spans, transfer.Span)
			}
			answers := truth.Of(KindTimes)
			if len(answers) < 5 {
				t.Errorf("%s asked for %d times", workload, len(answers))
			}
			for _, answer := range answers {
				if !slices.ContainsFunc(spans, func(s Span) bool {
					return s.Stamped && s.Signal == answer.Signal && s.EndTicks == GPUs[s.GPU].Ticks(s.End) &&
						time.Duration(s.Start-answer.Start).Abs()+time.Duration(s.End-answer.End).Abs() < time.Microsecond
				}) {
					t.Errorf("%s: the log has nothing at %+v", workload, answer)
				}
			}
		}
	})
}

func TestBarriersWaitForTheOtherGPU(t *testing.T) {
	packets := runJob(t, Options{Workload: Packets}).Packets
	slices.SortFunc(packets, func(a, b Packet) int { return cmp.Compare(a.End, b.End) })
	producers := filter(packets, func(p Packet) bool { return p.GPU == 0 })
	consumers := filter(packets, func(p Packet) bool { return p.GPU == 1 })
	// Each barrier is followed by a kernel and a drain.
	for i, want := range []PacketType{BarrierOr, BarrierAnd} {
		producer, barrier := producers[len(producers)-1-i], consumers[len(consumers)-3-3*i]
		if barrier.Type != want || barrier.End < producer.End || producer.Duration() < 3*time.Millisecond {
			t.Errorf("%+v did not wait, as a %s, for %+v", barrier, want, producer)
		}
	}
}

func TestReadIndexMovesWhenTheOptionSays(t *testing.T) {
	const kernelTime = 300 * time.Millisecond
	for _, atStart := range []bool{false, true} {
		job := Start(t, Options{Workload: BusyQueues, Launches: 1, KernelTime: kernelTime, ReadIndexAtStart: atStart})
		queue := must(job.Truth())(t).Of(KindQueueCreate)[0]
		memory := must(os.Open(fmt.Sprintf("/proc/%d/mem", job.PID)))(t)
		defer memory.Close()
		readIndex := func() (index [1]byte) {
			must(memory.ReadAt(index[:], int64(queue.Address)+128))(t)
			return index
		}
		before := readIndex()
		check(t, job.Go())
		for readIndex() == before {
			time.Sleep(time.Millisecond)
		}
		moved := Now()
		check(t, job.Done())
		kernel := filter(must(job.TruthAfterGate())(t).Kernels(), func(p Packet) bool { return p.Queue == queue.Queue })[0]
		if (moved < kernel.End) != atStart {
			t.Errorf("with ReadIndexAtStart %v, it moved by %d for %+v", atStart, moved, kernel.Span)
		}
	}
}

func TestDoorbellsAreMappedAsByTheDriver(t *testing.T) {
	testbed.RequireRoot(t)
	job := Start(t, Options{Prefix: []string{"unshare", "--pid", "--fork", "--kill-child"}})
	lines := slices.Collect(strings.Lines(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/maps", job.PID)))(t))))
	for _, gpu := range GPUs {
		offset := fmt.Sprintf(" %x ", 3<<62|uint64(gpu.ID)<<46)
		if !slices.ContainsFunc(lines, func(line string) bool {
			return strings.Contains(line, offset) && strings.HasSuffix(line, " /dev/kfd\n")
		}) {
			t.Errorf("no mapping of /dev/kfd has the offset%s", offset)
		}
	}
}

func TestJobRunsWithoutTheRightToMount(t *testing.T) {
	testbed.RequireRoot(t) // for anyone else, every other test shows it
	if truth := runJob(t, Options{Prefix: []string{"setpriv", "--bounding-set=-sys_admin"}}); len(truth.Kernels()) == 0 {
		t.Error("no kernel ran")
	}
}

func TestThreadsShareQueuesOnEveryROCm(t *testing.T) {
	Each(t, func(t *testing.T, version ROCm) {
		kernels := runJob(t, Options{ROCm: version, Workload: Threads, Launches: 20}).Kernels()
		if queues := countBy(kernels, func(p Packet) uint64 { return p.Queue }); len(queues) != 4 {
			t.Errorf("kernels by queue: %v", queues)
		}
	})
}

func TestShortQueuesReuseAddresses(t *testing.T) {
	created := runJob(t, Options{Workload: ShortQueues}).Of(KindQueueCreate)
	ids := countBy(created, func(c Call) uint64 { return c.Queue })
	if addresses := countBy(created, func(c Call) uint64 { return c.Address }); len(ids) != 6 || len(addresses) == 6 {
		t.Errorf("ids %v at addresses %x", ids, addresses)
	}
}

func TestStopEndsAnEndlessJob(t *testing.T) {
	job := Start(t, Options{Steps: UntilStopped})
	check(t, job.Go())
	for len(must(job.TruthAfterGate())(t).Kernels()) < 200 {
		time.Sleep(20 * time.Millisecond)
	}
	check(t, job.Stop())
	check(t, job.Done())
	check(t, job.Quit())
}
