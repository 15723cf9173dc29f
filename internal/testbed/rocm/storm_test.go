//go:build linux

package rocm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// The job's lines are checked through ROCr's own parser, which knows nothing of the emulator.
func TestStormStallsKernelsAndSaysSo(t *testing.T) {
	machine := StartMachine(t, MachineOptions{})
	reader := startSMIReader(t, machine, 0, math.MaxUint64)
	job := Start(t, Options{Workload: Storm, Machine: machine})
	check(t, job.Run())
	truth := must(job.TruthAfterGate())(t)

	stalls := filter(truth.Stalls, func(s Stall) bool { return s.GPU == 0 })
	counts := countBy(stalls, func(s Stall) string { return s.Name })
	if counts["page_fault"] != 64 || counts["migrate"] != 64 || counts["queue_eviction"] != 1 {
		t.Fatalf("stalls: %v", counts)
	}
	assertKernelsWaited(t, truth)

	lines := strings.Join(reader.reads(t, fmt.Sprintf(" -%d %x 0\n", job.PID, GPUs[0].ID)), "")
	if own := strings.Count(lines, fmt.Sprintf(" -%d ", job.PID)); own != 2*len(stalls) {
		t.Errorf("%d lines name the job, for %d stalls", own, len(stalls))
	}
	log := must(job.Options.ROCm.SVMLog([]byte(lines)))(t)
	for _, stall := range stalls {
		for _, want := range svmLogLines(stall, fmt.Sprintf("GPU0(%#x)", log.Agents[0])) {
			if !strings.Contains(log.Text, "ROCr HMM event: "+want) {
				t.Fatalf("ROCr's log lacks %q:\n%s", want, log.Text)
			}
		}
	}
}

func svmLogLines(s Stall, gpu string) []string {
	switch s.Name {
	case "page_fault":
		return []string{fmt.Sprintf("%d PAGE_FAULT_START Write %s %d\n", s.Start, gpu, s.Address),
			fmt.Sprintf("%d PAGE_FAULT_END Migration %s %d\n", s.End, gpu, s.Address)}
	case "migrate":
		detail := fmt.Sprintf("PAGEFAULT_GPU CPU->%s [%#x, %#x]\n", gpu, s.Address, s.Address+s.Bytes-1)
		return []string{fmt.Sprint(s.Start, " MIGRATE_START ", detail), fmt.Sprint(s.End, " MIGRATE_END ", detail)}
	default:
		return []string{fmt.Sprintf("%d QUEUE_EVICTION USERPTR %s\n", s.Start, gpu), fmt.Sprint(s.End, " QUEUE_RESTORE ")}
	}
}

func assertKernelsWaited(t *testing.T, truth Truth) {
	t.Helper()
	const attentionTime = 1200 * time.Microsecond
	stalled := map[Packet]time.Duration{}
	kernels := truth.Kernels()
	for _, stall := range filter(truth.Stalls, func(s Stall) bool { return s.GPU == 0 && s.Name != "migrate" }) {
		i := slices.IndexFunc(kernels, func(p Packet) bool { return p.GPU == 0 && p.Start <= stall.Start && stall.End <= p.End })
		if i < 0 {
			t.Fatalf("%+v lies in no kernel", stall)
		}
		stalled[kernels[i]] += time.Duration(stall.End - stall.Start)
	}
	for kernel, lost := range stalled {
		if kernel.Duration() < attentionTime+lost {
			t.Errorf("%s took %v, of which it was stalled for %v", kernel.Name, kernel.Duration(), lost)
		}
	}
}
