//go:build linux

package bpf

import (
	"os"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// ofBuild returns a made-up probe, whose layout no other build has.
func ofBuild(build int) library.Probe {
	entry := &probe.Record{Fields: probe.Fields{0: probe.Constant(build)}}
	return library.Probe{Call: probe.Call{Symbol: "call", Entry: entry}}
}

func TestLayoutsOfEndedProcessesMakeRoomAndThoseOfLiveOnesStay(t *testing.T) {
	testbed.RequireRoot(t)
	p, err := Load(os.Getpagesize())
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	size := int(p.objects.Rows.MaxEntries())
	admit := func(pid int) Process {
		process, err := p.Admit(pid, false)
		if err != nil {
			t.Fatal(err)
		}
		return process
	}
	wantInKernel := func(number uint32, build int) {
		t.Helper()
		var row gtraceRow
		want, _ := compile(ofBuild(build).Entry, 0)
		if err := p.objects.Rows.Lookup(number, &row); err != nil || row.Steps != want.Steps {
			t.Fatalf("row %d is not that of build %d (%v)", number, build, err)
		}
	}
	hold := func(process Process, build int) uint32 {
		t.Helper()
		number, err := p.rows.entryRow(process.Handle, ofBuild(build))
		if err != nil {
			t.Fatalf("build %d: %v", build, err)
		}
		wantInKernel(number, build)
		return number
	}

	lasting := admit(1)
	kept := hold(lasting, 0)
	// The builds come round again after they have lost their places.
	for i := range 3 * size {
		brief := admit(2)
		hold(brief, 0)
		hold(brief, 1+i%(2*size))
		if _, err := p.Dismiss(brief); err != nil {
			t.Fatal(err)
		}
	}
	wantInKernel(kept, 0)

	for build := range size {
		hold(lasting, build)
	}
	if _, err := p.rows.entryRow(lasting.Handle, ofBuild(size)); err == nil || !strings.Contains(err.Error(), "use them all") {
		t.Errorf("a full table gave %v", err)
	}
}
