//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func TestCommandIsTracedOnceItHasStartedEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		const warmup = 1
		dir := t.TempDir()
		job, err := rocm.Options{ROCm: version, Warmup: warmup, ForceProfiling: true}.CommandLine(dir)
		must(t, err)
		command := rocmSetup{}.gtrace(t, append([]string{"--"}, job...)...)
		gates, err := command.StdinPipe()
		must(t, err)
		defer gates.Close()
		said, err := os.Create(dir + "/output")
		must(t, err)
		defer said.Close()
		command.Stdout = said
		tr := startTraceWith(t, command)

		pollUntil(t, "the job has warmed up", func() bool { return strings.Contains(string(contentOf(t, said.Name())), "ready\n") })
		pollUntil(t, "its code objects are in the capture", func() bool {
			return len(eventsSoFar(t, tr.path(captureFile)).of("code_object")) > 0
		})
		opened := rocm.Now()
		fmt.Fprint(gates, "go\n")
		pollUntil(t, "the job is done", func() bool { return strings.Contains(string(contentOf(t, said.Name())), "done\n") })
		fmt.Fprint(gates, "quit\n")
		must(t, tr.Wait())

		truth, err := rocm.ReadTruth(dir)
		must(t, err)
		all := tr.events()
		pairs, missing := pairPackets(t, withoutROCrsOwn(truth.Packets), all)
		for _, p := range missing {
			if p.Start > opened || len(all.of("lost")) == 0 {
				t.Fatalf("%s has no event, and gtrace remarks %q", ranPacket{packet: p}, remarksIn(all))
			}
		}
		wantDeviceTimes(t, thoseThat(pairs, func(r ranPacket) bool { return r.packet.Start > opened }))
	})
}

func TestAttachToABusyROCmJobInventsNothingAndMissesNothingAfterwards(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	job := rocm.Start(t, rocm.Options{Steps: rocm.UntilStopped})
	must(t, job.Go())
	tr := startTraceWith(t, rocmSetup{}.gtrace(t, "-p", strconv.Itoa(job.PID)))
	attached := rocm.Now()
	pollUntil(t, "some steps are traced", func() bool { return len(eventsSoFar(t, tr.path(captureFile)).of("wait")) > 30 })
	must(t, job.Stop())
	must(t, job.Done())
	r := withROCmTruth(t, job, tr, tr.stop())

	// What was queued before the attach may run after it, but not in a later step.
	launches := thoseThat(r.truth.Of(testbed.KindAlloc), func(c rocm.Call) bool { return c.Before > attached && c.GPU == 0 })
	pairs, missing := pairPackets(t, r.truth.Packets, r.events)
	for _, p := range missing {
		if p.Start > launches[0].Before {
			t.Fatalf("%s has no event", ranPacket{packet: p})
		}
	}
	checkPacketSpans(t, pairs)
}

func TestLostPacketsAreCountedAndTheRestAreRight(t *testing.T) {
	t.Parallel()
	// With no HIP, the job's only other records are for the signal of each queue's one barrier.
	const signals = 32
	job, tr := rocmSetup{job: rocm.Options{Workload: rocm.BusyQueues, Launches: 100, KernelTime: 1}}.attach(t, "--buffer", "16K")
	// The ring overflows on any machine while gtrace is stopped.
	must(t, tr.Process.Signal(syscall.SIGSTOP))
	must(t, job.Run())
	must(t, tr.Process.Signal(syscall.SIGCONT))
	r := withROCmTruth(t, job, tr, tr.stop())
	pairs, missing := pairPackets(t, r.truth.Packets, r.events)
	if lost := lostRecordsIn(t, r.events); len(pairs) == 0 || len(missing) == 0 || lost < len(missing) || lost > len(missing)+signals {
		t.Errorf("kept %d + lost %d, but sent %d", len(pairs), lost, len(r.truth.Packets))
	}
	checkPacketSpans(t, thoseThat(pairs, func(r ranPacket) bool { return r.event.Timing != "" }))
	wantPhrases(t, tr.Stdout(), "records lost", "raise --buffer")
}

func TestLossGivesNoKernelAnothersStreamOrTimes(t *testing.T) {
	t.Parallel()
	job, tr := rocmSetup{job: rocm.Options{Workload: rocm.Threads, Launches: 1000, Steps: 2, ForceProfiling: true}}.attach(t, "--buffer", "16K")
	must(t, job.Run())
	r := withROCmTruth(t, job, tr, tr.stop())
	pairs, missing := pairPackets(t, r.truth.Packets, r.events)
	if lost := lostRecordsIn(t, r.events); len(missing) == 0 || lost < len(missing) {
		t.Errorf("%d packets are missing, and %d records lost", len(missing), lost)
	}
	checkPacketSpans(t, thoseThat(pairs, func(r ranPacket) bool { return r.event.Timing != "" }))
	streams := map[int]string{}
	for _, call := range r.truth.Of(testbed.KindKernel) {
		streams[call.TID] = hexOf(call.Stream)
	}
	m := &mismatches{t: t}
	for _, r := range pairs {
		if r.event.Stream != "" {
			m.expect(r, "stream", r.event.Stream, streams[r.event.TID])
		}
	}
}

func TestBusyJobOutlivesKilledTracersOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		testbed.RequireRoot(t)
		// The job checks the bytes of its copies in each step.
		job := rocm.Start(t, rocm.Options{ROCm: version, Steps: rocm.UntilStopped, ForceProfiling: true})
		must(t, job.Go())
		var captures []string
		for range 2 {
			tr := startTraceWith(t, rocmSetup{}.gtrace(t, "-p", strconv.Itoa(job.PID)))
			captures = append(captures, tr.path(captureFile))
			pollUntil(t, "a kernel is traced", func() bool { return len(eventsSoFar(t, tr.path(captureFile)).of("kernel")) > 0 })
			tr.Kill()
		}
		killed := rocm.Now()
		pollUntil(t, "the job has finished another step", func() bool {
			truth, err := job.Truth()
			must(t, err)
			return slices.ContainsFunc(truth.Of(testbed.KindFree), func(c rocm.Call) bool { return c.Before > killed })
		})
		must(t, job.Stop())
		must(t, job.Done())
		truth, err := job.Truth()
		must(t, err)
		must(t, job.Quit())
		for _, capture := range captures {
			pairPackets(t, truth.Packets, exportedEvents(t, capture))
		}
	})
}

func TestNamesOutliveAROCmJobThatEndsDuringTheTrace(t *testing.T) {
	t.Parallel()
	job, tr := rocmSetup{job: rocm.Options{Steps: 1}}.attach(t)
	must(t, job.Run())
	must(t, job.Kill())
	must(t, tr.Wait())
	r := withROCmTruth(t, job, tr, tr.events())
	checkHIPLaunches(t, r.truth.Of(testbed.KindKernel), r.events.of("kernel"))
}

func TestROCmJobInAContainerIsTracedWithTheHostsPID(t *testing.T) {
	t.Parallel()
	r := traceROCm(t, rocm.Options{Workload: rocm.Modules, Prefix: []string{"unshare", "--pid", "--mount-proc", "--kill-child"}})
	for _, ran := range r.packets(t) {
		if ran.event.PID != r.PID {
			t.Fatalf("%s has pid %d, want %d", ran, ran.event.PID, r.PID)
		}
	}
}

func TestReplayOfAROCmCaptureEqualsTheLiveRun(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]rocm.Options{
		// It is long enough for several segments.
		"train":   {Steps: 50},
		"modules": {Workload: rocm.Modules, Steps: 3, ForceProfiling: true},
		"memory":  {Workload: rocm.Memory},
	} {
		t.Run(name, func(t *testing.T) {
			r := traceROCm(t, options)
			if name != "memory" {
				checkPacketSpans(t, r.packets(t))
			}
			// A capture must not need the job.
			must(t, r.Kill())
			live := string(contentOf(t, r.trace.path(eventsFile)))
			if replay := outputOf(t, exec.Command(gtrace, "export", r.trace.path(captureFile), "-o", "jsonl=-")); replay != live {
				t.Errorf("-live +replay:\n%.4000s", cmp.Diff(strings.Split(live, "\n"), strings.Split(replay, "\n")))
			}
		})
	}
}
