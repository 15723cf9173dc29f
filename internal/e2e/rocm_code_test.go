//go:build linux

package e2e

import (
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

// The job runs code from a file and from a buffer that was wiped before the attach. It then loads and
// unloads two more at one address, each within a few milliseconds.
func TestKernelsAreNamedWhereverTheirCodeCameFromOnEveryROCm(t *testing.T) {
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		r := traceROCm(t, rocm.Options{ROCm: version, Workload: rocm.Modules, Steps: 3})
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
		unloads := pairCalls(t, r.truth.Of(rocm.KindModuleUnload), changes["unload"])
		m := &mismatches{t: t}
		for i, load := range loads {
			checkSymbolsOfLoad(m, r, load, unloads[i].call)
			m.expect(unloads[i], "address", unloads[i].event.Address, load.event.Address)
			m.expect(unloads[i], "code_object", unloads[i].event.CodeObject, load.event.CodeObject)
		}
		if symbols := r.events.of("kernel_symbol"); len(symbols) != 2*len(loads) {
			t.Errorf("%d loads have %d symbols", len(loads), len(symbols))
		}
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
