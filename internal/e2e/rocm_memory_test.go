//go:build linux

package e2e

import (
	"cmp"
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func TestEachOfROCrsMemoryCallsIsOneEventOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		r := traceROCm(t, rocm.Options{ROCm: version, Workload: rocm.Memory, Steps: 2})
		t.Run("alloc and free", func(t *testing.T) { checkROCrAllocations(t, r) })
		t.Run("access", func(t *testing.T) { checkROCrAccess(t, r) })
		t.Run("copy", func(t *testing.T) { checkROCrCopies(t, r) })
	})
}

func TestRareAndFailingMemoryCallsAreOneEventOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		r := traceROCm(t, rocm.Options{ROCm: version, Command: []string{rocmProgram(t, version, "rocm_rare_memory")}})
		m := &mismatches{t: t}
		for _, c := range pairCalls(t, r.truth.Calls, r.events.of("alloc", "free", "access", "copy")) {
			succeeded := c.call.Address != 0
			m.expect(c, "kind", c.event.Kind, c.call.Kind)
			m.expect(c, "name", c.event.Name, c.call.API)
			m.expect(c, "address", c.event.Address, onlyIf(succeeded, hexOf(c.call.Address)))
			m.expect(c, "bytes", c.event.Bytes, c.call.Bytes)
			m.expect(c, "gpu", c.event.GPU, rocm.GPUs[c.call.GPU].PCI())
			m.expect(c, "its having a status", c.event.Status != nil, !succeeded)
		}
	})
}

// placesOfAllocations relies on each step allocating twice on the host, and then once on each GPU.
func placesOfAllocations(r rocmTrace, step int) map[uint64]string {
	places := map[uint64]string{}
	for i, call := range thoseThat(r.truth.Of(testbed.KindAlloc), func(c rocm.Call) bool { return c.Step == step }) {
		places[call.Address] = []string{"host", "host", rocm.GPUs[0].PCI(), rocm.GPUs[1].PCI()}[i]
	}
	return places
}

func checkROCrAllocations(t *testing.T, r rocmTrace) {
	m := &mismatches{t: t}
	latest := map[uint64]rocm.Call{}
	for _, c := range pairCalls(t, r.truth.Of(testbed.KindAlloc, testbed.KindFree), r.events.of("alloc", "free")) {
		if c.call.Kind == testbed.KindAlloc {
			latest[c.call.Address] = c.call
		}
		allocation, place := latest[c.call.Address], placesOfAllocations(r, c.call.Step)[c.call.Address]
		m.expect(c, "kind", c.event.Kind, c.call.Kind)
		m.expect(c, "name", c.event.Name, c.call.API)
		m.expect(c, "address", c.event.Address, hexOf(c.call.Address))
		m.expect(c, "bytes", c.event.Bytes, allocation.Bytes)
		m.expect(c, "direction", c.event.Direction, allocation.Memory)
		m.expect(c, "gpu", c.event.GPU, onlyIf(place != "host", place))
	}
}

func checkROCrAccess(t *testing.T, r rocmTrace) {
	m := &mismatches{t: t}
	gpusOf := map[string][]string{
		"hsa_amd_agents_allow_access": {rocm.GPUs[0].PCI(), rocm.GPUs[1].PCI()},
		"hsa_memory_assign_agent":     {rocm.GPUs[0].PCI()},
		"hsa_amd_memory_lock":         {rocm.GPUs[0].PCI()},
	}
	// A call has an event for each GPU.
	var calls []rocm.Call
	var gpus []string
	for _, call := range r.truth.Of(rocm.KindAccess, rocm.KindLock) {
		for _, gpu := range gpusOf[call.API] {
			calls, gpus = append(calls, call), append(gpus, gpu)
		}
	}
	for i, c := range pairCalls(t, calls, r.events.of("access")) {
		m.expect(c, "name", c.event.Name, c.call.API)
		m.expect(c, "gpu", c.event.GPU, gpus[i])
		m.expect(c, "address", c.event.Address, hexOf(c.call.Address))
		m.expect(c, "bytes", c.event.Bytes, onlyIf(c.call.Bytes > 0, c.call.Bytes))
	}
}

func checkROCrCopies(t *testing.T, r rocmTrace) {
	m := &mismatches{t: t}
	for _, c := range pairCalls(t, r.truth.Of(testbed.KindCopy), r.events.of("copy")) {
		places := placesOfAllocations(r, c.call.Step)
		placeOf := func(address uint64) string {
			if place, allocated := places[address]; allocated {
				return place
			}
			return "host"
		}
		m.expect(c, "name", c.event.Name, c.call.API)
		m.expect(c, "bytes", c.event.Bytes, c.call.Bytes)
		if c.call.Signal == 0 && c.event.Direction == "" && c.event.From == "" && c.event.To == "" {
			continue // hsa_memory_copy names no agent
		}
		m.expect(c, "direction", c.event.Direction, c.call.Direction)
		m.expect(c, "from", c.event.From, placeOf(c.call.Source))
		m.expect(c, "to", c.event.To, placeOf(c.call.Destination))
		if c.call.Signal == 0 {
			continue
		}
		i := slices.IndexFunc(r.truth.Copies, func(ran rocm.Copy) bool { return ran.Start > c.call.Before && ran.Bytes == c.call.Bytes })
		if i < 0 {
			t.Fatalf("%s never ran", c)
		}
		m.expect(c, "timing", c.event.Timing, "device")
		checkSpan(m, c, c.event, r.truth.Copies[i].Span)
	}
}

func TestHIPsMemoryCallsAndWaitsAreCountedOnceOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		job, tr := rocmSetup{job: rocm.Options{ROCm: version}}.attach(t)
		must(t, job.Run())
		truth, err := job.TruthAfterGate()
		must(t, err)
		pollUntil(t, "HIP has carried out its frees", func() bool {
			return len(eventsSoFar(t, tr.path(captureFile)).of("free")) >= len(truth.Of(testbed.KindFree))
		})
		r := finishROCmTrace(t, job, tr)
		t.Run("alloc and free", func(t *testing.T) { checkHIPAllocations(t, r) })
		t.Run("copy", func(t *testing.T) { checkHIPCopies(t, r) })
		t.Run("wait", func(t *testing.T) { checkHIPWaits(t, r) })
	})
}

// checkHIPAllocations leaves out what HIP allocates for itself in other calls.
func checkHIPAllocations(t *testing.T, r rocmTrace) {
	m := &mismatches{t: t}
	calls := r.truth.Of(testbed.KindAlloc)
	during := r.events.of("alloc").where(func(e event) bool {
		return slices.ContainsFunc(calls, func(call rocm.Call) bool { return e.TID == call.TID && isDuring(e.Time, call) })
	})
	pairs := pairCalls(t, calls, during)
	// HIP frees memory when the last command that uses it is released, which may be on its own thread.
	frees := r.events.of("free")
	slices.SortFunc(frees, func(a, b event) int { return cmp.Compare(a.Time, b.Time) })
	for _, call := range r.truth.Of(testbed.KindFree) {
		i := slices.IndexFunc(frees, func(e event) bool { return e.Address == hexOf(call.Address) })
		if i < 0 || frees[i].Time < call.Before.Unix()-clockSlack {
			t.Fatalf("the free of %#x has no event after it among %+v", call.Address, frees)
		}
		pairs, frees = append(pairs, rocmCall{call: call, event: frees[i]}), slices.Delete(frees, i, i+1)
	}
	for _, c := range pairs {
		m.expect(c, "address", c.event.Address, hexOf(c.call.Address))
		m.expect(c, "bytes", c.event.Bytes, calls[0].Bytes)
		m.expect(c, "direction", c.event.Direction, "device")
		m.expect(c, "gpu", c.event.GPU, rocm.GPUs[c.call.GPU].PCI())
		if slices.ContainsFunc(frees, func(e event) bool { return e.Address == c.event.Address }) {
			m.add("%s: its memory was freed once too often", c)
		}
	}
}

// HIP copies within a GPU with a kernel, and otherwise with a copy engine.
func checkHIPCopies(t *testing.T, r rocmTrace) {
	m := &mismatches{t: t}
	calls := thoseThat(r.truth.Of(testbed.KindCopy), func(c rocm.Call) bool { return c.Direction != "DtoD" })
	for _, c := range pairCalls(t, calls, r.events.of("copy")) {
		ends := []string{"host", rocm.GPUs[c.call.GPU].PCI()}
		if c.call.Direction == "DtoH" {
			slices.Reverse(ends)
		}
		m.expect(c, "bytes", c.event.Bytes, c.call.Bytes)
		m.expect(c, "direction", c.event.Direction, c.call.Direction)
		m.expect(c, "from and to", []string{c.event.From, c.event.To}, ends)
		m.expect(c, "stream", c.event.Stream, hipStreamOf(c.call))
		i := slices.IndexFunc(r.truth.Copies, func(ran rocm.Copy) bool {
			return ran.Start > c.call.Before && ran.GPU == c.call.GPU && ran.Direction == c.call.Direction
		})
		if i < 0 {
			t.Fatalf("%s never ran", c)
		}
		checkSpan(m, c, c.event, r.truth.Copies[i].Span)
	}
	within := thoseThat(r.truth.Of(testbed.KindCopy), func(c rocm.Call) bool { return c.Direction == "DtoD" })
	for _, c := range pairCalls(t, within, r.events.of("kernel").where(isHIPsOwn)) {
		m.expect(c, "stream", c.event.Stream, hipStreamOf(c.call))
	}
}

func hipStreamOf(call rocm.Call) string {
	switch {
	case call.Stream != 0:
		return hexOf(call.Stream)
	case call.Kind == testbed.KindCopy:
		return "default"
	}
	return ""
}

func checkHIPWaits(t *testing.T, r rocmTrace) {
	m := &mismatches{t: t}
	blocking := thoseThat(r.truth.Calls, func(c rocm.Call) bool { return c.Kind == testbed.KindWait || c.API == "hipMemcpy" })
	for _, c := range pairCalls(t, blocking, r.events.of("wait")) {
		e := c.event
		m.expect(c, "name", e.Name, c.call.API)
		m.expect(c, "stream", e.Stream, hipStreamOf(c.call))
		if e.HostDuration == nil || e.Unfinished || !isDuring(e.Time+*e.HostDuration, c.call) {
			m.add("%s took %d ns, and its event %q (unfinished: %t)", c, c.call.After-c.call.Before, fieldText(e.HostDuration), e.Unfinished)
		}
		if c.call.API != "hipEventSynchronize" || e.HostDuration == nil {
			continue
		}
		// The event was recorded after the step's last kernel.
		for _, p := range r.truth.Kernels() {
			if p.GPU == c.call.GPU && p.Start < c.call.After && p.End.Unix() > e.Time+*e.HostDuration+clockSlack {
				m.add("%s ends before %s does", c, p.Name)
			}
		}
	}
}
