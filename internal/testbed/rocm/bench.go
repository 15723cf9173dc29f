//go:build linux

package rocm

import "github.com/gtrace/gtrace/internal/testbed"

// The loops of StartBench, besides testbed.EmptyLoop. All three are timed by the calling thread's CPU
// clock, without its wait for the emulator after every 1,000 calls.
const (
	// DispatchLoop writes a packet and rings its doorbell.
	DispatchLoop testbed.Loop = "dispatch"
	// LaunchLoop calls hipLaunchKernel.
	LaunchLoop testbed.Loop = "hip-launch"
)

var benchProgram = Program{Name: "bench", Sources: []string{"rocm/bench/main.cc", "rocm/hsa_job/system.cc", "rocm/hip_job/kernels.hip"}}

// StartBench starts a process that times loops on the emulator, with kernels that take no time.
func (r ROCm) StartBench() (*testbed.Bench, error) {
	program, err := r.Build(benchProgram)
	if err != nil {
		return nil, err
	}
	// It loads the code object that the plain HSA workloads do.
	settings, err := Options{ROCm: r, Workload: Packets, NoTruth: true}.settings("")
	if err != nil {
		return nil, err
	}
	return testbed.StartBench([]string{program}, append(inheritedSettings(), settings...))
}
