//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// holds reports whether a code_object event covers an address.
func (e event) holds(address uint64) bool {
	start, err := strconv.ParseUint(e.Address, 0, 64)
	return err == nil && e.Bytes != nil && address-start < *e.Bytes
}

// awaitCodeChanges waits for the capture, since HIP may leave an unload to a thread of its own.
func awaitCodeChanges(t *testing.T, tr *trace, name string, count int) {
	t.Helper()
	pollUntil(t, fmt.Sprintf("the capture has %d of %s", count, name), func() bool {
		return len(eventsSoFar(t, tr.path(captureFile)).of("code_object").where(func(e event) bool { return e.Name == name })) >= count
	})
}

// The job runs code from a file and from a buffer that was wiped before the attach. It then loads and
// unloads two more at one address, each within a few milliseconds.
func TestKernelsAreNamedWhereverTheirCodeCameFromOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		const steps = 3
		job, tr := rocmSetup{job: rocm.Options{ROCm: version, Workload: rocm.Modules, Steps: steps}}.attach(t)
		must(t, job.Run())
		awaitCodeChanges(t, tr, "unload", 2*steps)
		r := finishROCmTrace(t, job, tr)
		r.packets(t)
		checkHIPLaunches(t, r.truth.Of(testbed.KindKernel), r.events.of("kernel"))

		changes := groupedBy(r.events.of("code_object"), func(e event) string { return e.Name })
		for _, p := range r.truth.Kernels() {
			wasPresent := slices.ContainsFunc(changes["present"], func(e event) bool { return e.holds(p.KernelObject) && e.CodeObject != "" })
			if wasPresent == strings.HasPrefix(p.Name, "late") {
				t.Errorf("%s is at %#x, and the objects present at the attach are %+v", p.Name, p.KernelObject, changes["present"])
			}
		}

		loads := pairCalls(t, r.truth.Of(rocm.KindModuleLoad), changes["load"])
		unloads := r.truth.Of(rocm.KindModuleUnload)
		m := &mismatches{t: t}
		if len(changes["unload"]) != len(unloads) {
			t.Fatalf("%d unloads have the events %+v", len(unloads), changes["unload"])
		}
		for i, load := range loads {
			checkSymbolsOfLoad(m, r, load, unloads[i])
			m.expect(load, "its unload's being too early", changes["unload"][i].Time < unloads[i].Before.Unix()-clockSlack, false)
		}
		if symbols := r.events.of("kernel_symbol"); len(symbols) != 2*len(loads) {
			t.Errorf("%d loads have %d symbols", len(loads), len(symbols))
		}
	})
}

func TestCodeThatStaysLoadedIsDescribedInFullOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		module, err := rocm.Module("lasting")
		must(t, err)
		job, tr := rocmSetup{job: rocm.Options{ROCm: version, Command: []string{rocmProgram(t, version, "rocm_lasting_module"), module}}}.attach(t)
		must(t, job.Go())
		awaitCodeChanges(t, tr, "load", 1)
		must(t, job.Send("unload"))
		must(t, job.Done())
		awaitCodeChanges(t, tr, "unload", 1)
		r := finishROCmTrace(t, job, tr)
		r.packets(t)

		changes := groupedBy(r.events.of("code_object"), func(e event) string { return e.Name })
		load, unload := pairCalls(t, r.truth.Of(rocm.KindModuleLoad), changes["load"])[0], changes["unload"][0]
		m := &mismatches{t: t}
		m.expect(load, "code_object", load.event.CodeObject, fmt.Sprintf("memory://%d#offset=%#x&size=%d", job.PID, load.call.Source, load.call.Bytes))
		m.expect(load, "its holding a kernel", load.event.holds(r.truth.Kernels()[0].KernelObject), true)
		checkSymbolsOfLoad(m, r, load, r.truth.Of(rocm.KindModuleUnload)[0])
		m.expect(load, "the unload's code_object", unload.CodeObject, load.event.CodeObject)
		m.expect(load, "the unload's address", unload.Address, load.event.Address)
		m.expect(load, "the unload's bytes", unload.Bytes, load.event.Bytes)
	})
}

// checkSymbolsOfLoad compares a load's symbols with the kernels that ran before its unload.
func checkSymbolsOfLoad(m *mismatches, r rocmTrace, load rocmCall, unload rocm.Call) {
	m.t.Helper()
	symbols := groupedBy(r.events.of("kernel_symbol").madeBy(load.call), func(e event) string { return e.Name })
	kernels := thoseThat(r.truth.Kernels(), func(p rocm.Packet) bool { return load.call.After < p.Start && p.Start < unload.Before })
	m.expect(load, "the number of symbols", len(symbols), len(kernels))
	for _, p := range kernels {
		if len(symbols[p.Name]) != 1 {
			m.add("%s has the symbols %+v, want one %s", load, symbols, p.Name)
			continue
		}
		m.expect(load, p.Name+"'s address", symbols[p.Name][0].Address, hexOf(p.KernelObject))
		m.expect(load, p.Name+"'s code_object", symbols[p.Name][0].CodeObject, load.event.CodeObject)
		// The size is absent for an object that was gone again before gtrace could read it.
		if load.event.Bytes != nil && !load.event.holds(p.KernelObject) {
			m.add("%s is at %s with %d bytes, and %s at %#x", load, load.event.Address, *load.event.Bytes, p.Name, p.KernelObject)
		}
	}
}
