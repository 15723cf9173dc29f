//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func TestAStormsStallsEqualTheDriversLog(t *testing.T) {
	testbed.RequireRoot(t)
	// Lines that come in pieces, as from the first drivers, never look like a full buffer.
	machine := rocm.StartMachine(t, rocm.MachineOptions{SMIReadSize: 8})
	job := rocm.Start(t, rocm.Options{Workload: rocm.Storm, Machine: machine})
	tr := kfdAttach(t, machine, job.PID)
	must(t, job.Run())
	truth, err := job.TruthAfterGate()
	must(t, err)
	must(t, job.Quit())
	must(t, tr.Wait())

	var got []rocm.Stall
	for _, e := range kfdEventsIn(t, tr.path(captureFile), "kfd") {
		s := rocm.Stall{Name: e.Name, Start: rocm.BootTime(e.Boottime), End: rocm.BootTime(e.Boottime + e.Duration), Bytes: e.Bytes}
		_, _ = fmt.Sscanf(e.Address, "0x%x", &s.Address) // an eviction has none
		if e.GPU == rocm.GPUs[1].PCI() {
			s.GPU = 1
		}
		if off := e.Start - s.Start.Unix(); e.PID != job.PID || e.GPU != rocm.GPUs[s.GPU].PCI() || e.Timing != "observed" || max(off, -off) > 1e6 {
			t.Fatalf("%+v", e)
		}
		got = append(got, s)
	}
	inOrder := cmpopts.SortSlices(func(a, b rocm.Stall) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
	if diff := cmp.Diff(truth.Stalls, got, inOrder); diff != "" || len(got) == 0 {
		t.Errorf("of %d stalls: %s", len(got), diff)
	}

	var migrated int64
	for _, s := range truth.Stalls {
		migrated += int64(s.Bytes)
	}
	totals := tr.events().of("counter").where(func(e event) bool { return e.Name == "migrated_to_gpu" })
	if len(totals) == 0 || int64(*totals[len(totals)-1].Value) != migrated {
		t.Errorf("%d bytes migrated, and the counter has %+v", migrated, totals)
	}
}

func TestOtherTenantsEventsStayOutOfTheTrace(t *testing.T) {
	machine, job, tr := kfdIdleJob(t, rocm.MachineOptions{})
	now, other, gpu := int64(rocm.Now()), os.Getpid(), rocm.GPUs[1]
	must(t, machine.SendSMI(1, fmt.Appendf(nil,
		"9 %[1]d -%[3]d %[4]x 1\n1 %[3]x:secret\nc %[3]x secret\n1f %[1]d -%[3]d secret\n"+
			"1 %[2]x:job\n2 10:3\n3 1 HWS hang\n4 1 HWS hang\n1f %[1]d -%[2]d new\n6 %[5]d -%[2]d @100(140000) dead->0 2 -14\n",
		now, job.PID, other, gpu.ID, now+1)))
	tr.stop()
	want := []kfdEvent{
		{Kind: "kfd", Name: "vm_fault", GPU: gpu.PCI(), PID: job.PID, TID: job.PID},
		{Kind: "kfd", Name: "thermal_throttle", GPU: gpu.PCI(), Count: 3},
		{Kind: "kfd", Name: "reset", GPU: gpu.PCI(), Message: "HWS hang"},
		{Kind: "kfd", Name: "unknown", GPU: gpu.PCI(), PID: job.PID, Boottime: now, Message: fmt.Sprintf("1f %d -%d new", now, job.PID)},
		{
			Kind: "kfd", Name: "migrate", GPU: "kfd:dead", PID: job.PID, Boottime: now + 1, From: "kfd:dead", To: "host",
			Address: "0x100000", Bytes: 5 << 30, Trigger: "cpu_fault", Error: -14, StartUnseen: true,
		},
	}
	byName := cmpopts.SortSlices(func(a, b kfdEvent) bool { return a.Name < b.Name })
	if diff := cmp.Diff(want, kfdEventsIn(t, tr.path(captureFile), "kfd"), byName); diff != "" {
		t.Error(diff)
	}
}

func TestTheDriversLossIsInTheTraceAndTheSummary(t *testing.T) {
	machine, job, tr := kfdIdleJob(t, rocm.MachineOptions{})
	now := int64(rocm.Now())
	must(t, machine.SendSMI(0, fmt.Appendf(nil, "9 %d -%d %x 1\ne %d -1 12\na %d -%[2]d %[3]x\n", now, job.PID, rocm.GPUs[0].ID, now+1, now+2)))
	tr.stop()
	if got := kfdEventsIn(t, tr.path(captureFile), "kfd"); len(got) != 2 || !got[0].Unfinished || !got[1].StartUnseen {
		t.Errorf("a start and an end were paired across a loss: %+v", got)
	}
	lost := tr.events().of("lost").where(func(e event) bool { return e.Name == "kfd_dropped" })
	if len(lost) != 1 || *lost[0].Count != 12 || lost[0].GPU != rocm.GPUs[0].PCI() {
		t.Errorf("%+v", lost)
	}
	report := runWell(t, gtraceIn("", "report", tr.path(captureFile))).stdout
	wantPhrases(t, strings.Join(strings.Fields(report), " "), "AMD's driver dropped events")
}

func TestAPidInTwoContainersIsNotGuessed(t *testing.T) {
	testbed.RequireRoot(t)
	// No other test's container counts this far, and the host gives pids below 300 only as it boots.
	const inner = 290
	contained := rocm.Options{Prefix: []string{
		"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c",
		fmt.Sprintf(`exec 3<&0; echo %d >/proc/sys/kernel/ns_last_pid; "$@" <&3; exit`, inner-1), "sh",
	}}
	machine := rocm.StartMachine(t, rocm.MachineOptions{})
	job := rocm.Start(t, contained)
	unmapAs := func(pid int) []kfdEvent {
		tr := kfdAttach(t, machine, job.PID)
		must(t, machine.SendSMI(0, fmt.Appendf(nil, "b %d -%d @1(1) %x 0\n", rocm.Now(), pid, rocm.GPUs[0].ID)))
		tr.stop()
		return append(kfdEventsIn(t, tr.path(captureFile), "kfd"), kfdEventsIn(t, tr.path(captureFile), "lost")...)
	}
	if got := unmapAs(inner); len(got) != 1 || got[0].Name != "unmap" || got[0].PID != job.PID {
		t.Errorf("alone: %+v", got)
	}
	rocm.Start(t, contained)
	if got := unmapAs(inner); len(got) != 1 || got[0].Name != "kfd_ambiguous_pid" || got[0].Count != 1 {
		t.Errorf("beside another: %+v", got)
	}
}
