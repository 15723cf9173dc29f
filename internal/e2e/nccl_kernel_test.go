//go:build linux

package e2e

import (
	"debug/elf"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ianlancetaylor/demangle"

	"github.com/gtrace/gtrace/internal/testbed"
)

// runsAsKernel reports whether NCCL launches a kernel for a call. One rank alone needs at most a
// copy, and newer versions drop an empty call.
func runsAsKernel(call testbed.Call, build ncclBuild) bool {
	return !call.Captured && (call.Count > 0 || !build.AtLeast(22)) && (call.NRanks > 1 || call.Peer != nil)
}

// launchedBy returns a time by which NCCL had launched a call: that of its thread's next call
// outside its group, since the job waits for a non-blocking communicator.
func (r tracedRank) launchedBy(call testbed.Call) int64 {
	for _, next := range r.truth.Calls {
		if next.TID == call.TID && next.Before > call.Before && (call.Group == 0 || next.Group != call.Group) {
			return next.Before
		}
	}
	return math.MaxInt64
}

// placesOfSymbols returns the library+offset of each kernel's stub in a stripped copy.
func placesOfSymbols(t *testing.T, build ncclBuild) map[string]string {
	t.Helper()
	whole, err := elf.Open(installedNCCL(t, build.Version).Path)
	must(t, err)
	defer whole.Close()
	symbols, err := whole.Symbols()
	must(t, err)
	places := map[string]string{}
	for _, symbol := range symbols {
		places[symbol.Name] = fmt.Sprintf("%s+%#x", filepath.Base(build.Path), symbol.Value)
	}
	return places
}

func checkKernelLinks(t *testing.T, j tracedJob, build ncclBuild) {
	var stubs map[string]string
	if build.stripped {
		stubs = placesOfSymbols(t, build)
	}
	for _, r := range j.ranks {
		kernels := r.kernelsByLaunch(t)
		var carriers []uint64
		for _, s := range r.pair(t, r.truth.Of(testbed.KindCollective), r.events.of("collective")) {
			k, ran := kernels[s.event.Launch]
			if ran != runsAsKernel(s.call, build) {
				t.Errorf("%s of %d elements has launch %d", s, s.call.Count, s.event.Launch)
			}
			if !ran {
				continue
			}
			carriers = append(carriers, s.event.Launch)
			if k.work.Comm != s.call.Comm || k.work.Submit < s.call.Before || k.work.Submit > r.launchedBy(s.call) {
				t.Errorf("%s is linked to another call's kernel, %s on %s", s, k.work.Name, k.work.Comm)
			}
			s.expect(t, "kernel", s.event.Kernel, k.event.Name)
			s.expect(t, "start_ns", s.event.Start, k.event.Start)
			s.expect(t, "duration_ns", s.event.Duration, k.event.Duration)
			switch {
			case !build.stripped:
				s.expect(t, "its kernel's name", k.event.Name, demangle.Filter(k.work.Name))
			case k.event.NamedBy != "caller":
				s.expect(t, "its kernel's name", k.event.Name, stubs[k.work.Name])
			case !strings.HasPrefix(k.event.Name, filepath.Base(build.Path)+"+0x"):
				t.Errorf("%s: its kernel's caller is %q, want a place in the library", s, k.event.Name)
			}
		}
		for launch, k := range kernels {
			if k.work.Comm != "" && !slices.Contains(carriers, launch) {
				t.Errorf("rank %d, step %d: no collective is linked to %s on %s", r.number, k.work.Step, k.work.Name, k.work.Comm)
			}
		}
	}
}
