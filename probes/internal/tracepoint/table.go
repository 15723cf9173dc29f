//go:build linux

package tracepoint

// A row says how to listen to the tracepoints whose names match a pattern. The first match counts.
type row struct {
	system, pattern string
	firedBy         firedBy
	// filter is applied by the kernel.
	filter string
	skip   bool
}

// firedBy says which task runs a tracepoint, and so how to tell whom a hit concerns.
type firedBy int

const (
	// anyTask leaves it to the hit's pid or pasid.
	anyTask firedBy = iota
	// itsThread is a thread of the process that the hit's pid or pasid names.
	itsThread
	// itsWorker is a kernel worker that serves the named process from a start to its end.
	itsWorker
	// itsCause names no process. The hit belongs to the one that the task is part of, or serves.
	itsCause
)

var table = []row{
	{system: "amdkfd", pattern: "kfd_map_memory_to_gpu_*", firedBy: itsThread},
	{system: "amdkfd", pattern: "kfd_*_process_worker_*", firedBy: itsWorker},
	// These fire for each interrupt that wakes a profiler, and give a pid in that profiler's namespace.
	{system: "amdkfd", pattern: "kfd_dlog_notify_*", skip: true},
	{system: "amdkfd", pattern: "*", firedBy: anyTask},

	// Which addresses a map concerns: amdkfd does not say, and mainline has nothing else.
	{system: "amdgpu", pattern: "amdgpu_vm_bo_map", firedBy: itsCause},
	{system: "amdgpu", pattern: "amdgpu_vm_bo_unmap", firedBy: itsCause},
	// What a restore brings back, and what an allocation pushes out. TTM numbers host memory 0 and 1, VRAM 2.
	{
		system: "amdgpu", pattern: "amdgpu_bo_move", firedBy: itsCause,
		filter: "(old_placement == 2 && new_placement < 2) || (old_placement < 2 && new_placement == 2)",
	},
}

// ownerFields lists the fields that name a process, best first. AMD's driver had a pasid for each
// process until it went over to one for each GPU, and to pids in its tracepoints.
var ownerFields = []struct {
	name string
	kind idKind
}{{"pid", hostPID}, {"pasid", pasid}}
