//go:build linux

package rocm

import "slices"

// A Workload is what a job does in each step.
type Workload string

// The workloads that use HIP.
const (
	// Train is about 15 ms of a training loop on each GPU, from one thread: an allocation, a copy in,
	// 14 kernels of five names, a copy within the GPU, a copy out, each kind of wait, and a free.
	Train Workload = "train"
	// Threads is eight new threads, each of which makes Launches on a stream of its own. They share
	// four queues. A launch's grid.y is its thread's number, from 1.
	Threads Workload = "threads"
	// SharedStream is Threads on one stream.
	SharedStream Workload = "shared-stream"
	// Burst makes Launches from one thread, and then waits.
	Burst Workload = "burst"
	// Storm is Train, but in the third of every five steps the four attention kernels on GPU 0 each
	// stall on 16 page faults, which migrate 2 MiB each. The last of them also has all queues evicted
	// for 12 ms. See Options.Machine and Truth.Stalls.
	Storm Workload = "storm"
	// Graphs captures a graph of 5 kernels. It replays that twice, and also one of 40 that was captured
	// before the gate.
	Graphs Workload = "graphs"
	// Modules runs NAME_gemm and NAME_softmax from four code objects. "filed" and "wiped" are loaded
	// before the gate. Each step after it loads and unloads "late1", and then "late2" at the same
	// address. "wiped" and "late2" come from buffers that are then wiped and freed.
	Modules Workload = "modules"
)

// The workloads that use ROCr without HIP.
const (
	// Packets writes by hand to a profiled queue on each GPU, whose ring wraps: batches rung once with
	// their last or first index or in parts, doorbells that go backwards or come after their packet was
	// consumed, both kinds of barrier, and kernels that reuse a signal. Scratch and LDS sizes vary.
	Packets Workload = "packets"
	// Memory allocates, shares, locks, copies and frees in every way, with copies profiled.
	Memory Workload = "memory"
	// ShortQueues creates, uses and destroys six queues in turn, on alternate GPUs.
	ShortQueues Workload = "short-queues"
	// BusyQueues keeps 32 queues busy with Launches each.
	BusyQueues Workload = "busy-queues"
)

func (w Workload) program() Program {
	if slices.Contains([]Workload{Packets, Memory, ShortQueues, BusyQueues}, w) {
		return hsaJob
	}
	return hipJob
}

func (w Workload) modules() []string {
	switch {
	case w == Modules:
		return []string{"filed", "wiped", "late1", "late2"}
	case w.program().Name == hsaJob.Name:
		return []string{"filed"}
	}
	return nil
}

var (
	hipJob = Program{Name: "hip-job", Sources: []string{"rocm/hip_job/*.cc", "rocm/hip_job/*.hip"}}
	hsaJob = Program{Name: "hsa-job", Sources: []string{"rocm/hsa_job/*.cc"}}
)

// Module returns the path of a code object with the kernels name_gemm and name_softmax.
func Module(name string) (string, error) {
	return CodeObject(Program{Name: "module", Sources: []string{"rocm/modules/module.hip"}, Flags: []string{"-DNAME=" + name}})
}
