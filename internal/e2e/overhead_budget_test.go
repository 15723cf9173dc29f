//go:build linux

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// leastOverhead is exceeded by any job's collectives alone.
const leastOverhead = "--max-overhead=0.01"

// kernelsShed returns the gaps in which the probes of launches were out.
func (all events) kernelsShed() events {
	return all.of("lost").where(func(e event) bool { return strings.HasPrefix(e.Name, "shed: ") && strings.Contains(e.Name, "kernels") })
}

func (all events) cover(from, to int64) bool {
	return slices.ContainsFunc(all, func(e event) bool { return e.Time <= to && from <= e.Time+*e.HostDuration })
}

func wantOnlyShedding(t *testing.T, all events) {
	t.Helper()
	if len(all.kernelsShed()) == 0 {
		t.Fatalf("kernels were not shed: %+v", all.of("lost"))
	}
	for _, e := range all.of("lost") {
		if e.Count != nil || !strings.Contains(e.Cure, "--max-overhead") {
			t.Errorf("a loss: %+v", e)
		}
	}
	for _, e := range all.where(func(e event) bool { return e.Unfinished }) {
		t.Errorf("the job has ended all its calls, but not this one: %+v", e)
	}
}

// awaitShedding calls step until the capture says that launches are shed, or are not.
func (tr *trace) awaitShedding(shed bool, step func()) {
	tr.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); step() {
		var serial uint64
		var groups record.Groups
		for _, r := range recordsIn(tr.t, tr.path(captureFile), record.Shed) {
			if r.OrZero(record.ShedSerial) > serial {
				serial, groups = r.OrZero(record.ShedSerial), record.Groups(r.OrZero(record.ShedGroups))
			}
		}
		if groups.Has(record.Work) == shed {
			return
		}
	}
	tr.t.Fatalf("the capture does not come to say that launches are shed: %t", shed)
}

func aMoment() { time.Sleep(200 * time.Millisecond) }

func TestOverheadStaysInBudgetAndProbesComeBack(t *testing.T) {
	testbed.RequireRoot(t)
	const limit, calmLaunches = 0.01, 20
	job, err := testbed.StartAllReduceBench(installedNCCL(t, testbed.DefaultNCCL))
	must(t, err)
	defer job.Close()
	tr := attach(t, job.PID, "--max-overhead", "1%")
	var launches, collectives int64
	loop := func(of testbed.Loop, calls int64, count *int64) {
		timing, err := job.Run(of, calls)
		must(t, err)
		*count += timing.Calls
	}
	for began := time.Now(); time.Since(began) < 4*time.Second || launches < 400_000; {
		loop(testbed.KernelLoop, 5000, &launches)
		loop(testbed.AllReduceLoop, 3, &collectives)
	}
	tr.awaitShedding(false, func() { loop(testbed.AllReduceLoop, 1, &collectives); aMoment() })
	calm := time.Now().UnixNano()
	loop(testbed.KernelLoop, calmLaunches, &launches)
	loop(testbed.AllReduceLoop, 1, &collectives)
	all := tr.stop().from(job.PID)
	wantOnlyShedding(t, all)

	got := all.of("collective")
	if int64(len(got)) != collectives {
		t.Fatalf("the job made %d collectives, and the trace has %d", collectives, len(got))
	}
	for i, e := range got {
		if e.Seq == nil || *e.Seq != *got[0].Seq+uint64(i) || e.Match == "" || e.MatchInferred {
			t.Fatalf("collective %d: %+v", i, e)
		}
	}
	late := all.of("kernel").where(func(e event) bool { return e.Time > calm && e.Timing == "bound" })
	if len(late) != calmLaunches+1 || got[len(got)-1].Launch != late[calmLaunches].Launch {
		t.Errorf("the calm job's %d launches and its collective have %d bounded kernels", calmLaunches, len(late))
	}

	// The hits that gave events came before the shedding or after it. All others are the price of trials.
	detach := recordsIn(t, tr.path(captureFile), record.Detach)
	r := slices.MaxFunc(detach, func(a, b record.Record) int {
		return int(a.OrZero(record.DetachHits)) - int(b.OrZero(record.DetachHits))
	})
	hits, shedFor := float64(r.OrZero(record.DetachHits)), int64(0)
	for _, e := range all.kernelsShed() {
		shedFor += *e.HostDuration
	}
	whileShed := hits - float64(len(all.of("kernel"))+2*len(all.of("wait")))
	allowed := limit * float64(shedFor) / (float64(r.OrZero(record.DetachCost)) / hits)
	t.Logf("%d launches, %.0f hits, of which %.0f in %v of shedding, where the budget is %.0f", launches, hits, whileShed, time.Duration(shedFor), allowed)
	// On a loaded machine gtrace may be late to end a trial, and the job calms down before that is saved up.
	if whileShed > 2*allowed || hits > float64(launches)/2 {
		t.Error("that is too many hits")
	}

	wantPhrases(t, tr.Stdout(), "shed", "--max-overhead")
	if strings.Contains(tr.Stderr(), "warning") {
		t.Errorf("the collectives fit in the budget, but:\n%s", tr.Stderr())
	}
}

// traceShed traces a job from before its launches are shed until some time after.
func traceShed(t *testing.T, job *testbed.Job) tracedJob {
	t.Helper()
	tr := attach(t, job.PID, leastOverhead)
	must(t, job.Go())
	tr.awaitShedding(true, aMoment)
	// Every rank is over its budget by some steps later.
	for range 4 {
		aMoment()
		since := time.Now().UnixNano()
		awaitCall(t, job, 0, func(c testbed.Call) bool { return c.Kind == testbed.KindCollective && c.Before > since })
	}
	must(t, job.Stop())
	must(t, job.Done())
	j := tracedJob{Job: job, trace: tr, events: tr.stop()}
	wantOnlyShedding(t, j.events)
	for rank, pid := range job.RankPIDs {
		truth, err := job.TruthAfterGate(rank)
		must(t, err)
		j.ranks = append(j.ranks, tracedRank{rank, truth, j.events.from(pid)})
	}
	return j
}

// checkShedSpans compares each collective that has a span with its run, and counts those from a time of shedding by timing.
func checkShedSpans(t *testing.T, j tracedJob) map[string]int {
	timings := map[string]int{}
	for _, r := range j.ranks {
		gaps := r.events.kernelsShed()
		runs := thoseThat(r.truth.Device, func(w testbed.DeviceWork) bool { return w.Comm != "" })
		slices.SortFunc(runs, func(a, b testbed.DeviceWork) int { return int(a.Submit - b.Submit) })
		for i, s := range r.pair(t, r.truth.Of(testbed.KindCollective), r.events.of("collective")) {
			e := s.event
			if gaps.cover(e.Time, e.Time) {
				timings[e.Timing]++
			}
			if e.Timing == "bound" && (*e.Start > runs[i].Start+clockSlack || *e.Start+*e.Duration < runs[i].End-clockSlack) {
				t.Errorf("%s ran from %d to %d, and its bound is %d ns from %d", s, runs[i].Start, runs[i].End, *e.Duration, *e.Start)
			}
		}
		seen := r.events.of("kernel")
		for _, call := range r.truth.Of(testbed.KindKernel) {
			if !gaps.cover(call.Before, call.After) && !slices.ContainsFunc(seen, func(e event) bool { return isWithinCall(e.Time, call) }) {
				t.Fatalf("rank %d's launch at %d is neither in the trace nor in a gap", r.number, call.Before)
			}
		}
	}
	return timings
}

func TestCollectivesOutliveTheLaunchProbe(t *testing.T) {
	testbed.RequireRoot(t)
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		stripped, err := nccl.Stripped()
		must(t, err)
		for name, build := range map[string]ncclBuild{"whole": {nccl, false}, "stripped": {stripped, true}} {
			t.Run(name, func(t *testing.T) {
				j := traceShed(t, testbed.Start(t, testbed.Options{
					Workload: testbed.Coverage, NCCL: build.NCCL, NonBlocking: !build.stripped, Warmup: 1, Steps: testbed.UntilStopped,
				}))
				checkCollectives(t, j, build)
				checkMatches(t, j, build)
			})
		}
	})
}

func TestWaitsStillBoundCollectivesWhileKernelsAreShed(t *testing.T) {
	testbed.RequireRoot(t)
	j := traceShed(t, parallel.Start(t, parallel.Options{Options: testbed.Options{Ranks: 2, Steps: testbed.UntilStopped}, Ranges: true}).Job)
	if timings := checkShedSpans(t, j); timings["bound"] == 0 || len(timings) != 1 {
		t.Errorf("the collectives' timings while kernels were shed: %v", timings)
	}
	checkLastSegments(t, j)
	if said := strings.Count(j.trace.Stderr(), "cost more than the limit of 0.01%"); said != 1 {
		t.Errorf("that the limit cannot be kept is said %d times:\n%s", said, j.trace.Stderr())
	}
	for _, name := range []string{"shed.pftrace", "shed.pb.gz", "shed.csv"} {
		j.export(t, name)
	}
	wantPhrases(t, string(contentOf(t, j.trace.path("shed.pftrace"))), "shed: ", "raise --max-overhead")
	report := outputOf(t, exec.Command(gtrace, "report", "--json", j.trace.path(captureFile)))
	if wantPhrases(t, report, `"shed"`, `"ranges"`); strings.Contains(report, `"kind": "lost"`) {
		t.Errorf("shedding is a finding:\n%s", report)
	}
}

// checkLastSegments reads the capture from a segment after the shedding began, as one that keeps only its end does.
func checkLastSegments(t *testing.T, j tracedJob) {
	from := j.ranks[0].events.kernelsShed()[0].Time
	in, err := capture.NewReader(bytes.NewReader(contentOf(t, j.trace.path(captureFile))))
	must(t, err)
	var cut bytes.Buffer
	out, err := capture.NewWriter(&cut)
	must(t, err)
	for segment, err := in.Next(); err == nil; segment, err = in.Next() {
		if clock, _, _ := record.Next(segment); int64(clock.OrZero(record.ClockUnix)) > from {
			for r, rest, err := record.Next(segment); err == nil; r, rest, err = record.Next(rest) {
				out.Append(r)
			}
			must(t, out.Cut())
		}
	}
	must(t, out.Close())
	must(t, os.WriteFile(j.trace.path("end.gtrace"), cut.Bytes(), 0o600))
	all := parseEvents(t, []byte(outputOf(t, exec.Command(gtrace, "export", j.trace.path("end.gtrace"), "-o", "jsonl=-")))).from(j.RankPIDs[0])
	if len(all.of("collective")) == 0 || len(all.kernelsShed()) == 0 {
		t.Fatal("the last segments have no collective, or no shedding")
	}
	for _, e := range all.of("collective") {
		if e.Match == "" || e.Time < all.kernelsShed()[0].Time {
			t.Fatalf("in the last segments, this has no match, or comes before word of the shedding: %+v", e)
		}
	}
}

func TestAgentStillTimesCollectivesWhileKernelsAreShed(t *testing.T) {
	testbed.RequireRoot(t)
	j := traceShed(t, testbed.Start(t, testbed.Options{Steps: testbed.UntilStopped, Env: agentSettings(t)}))
	if timings := checkShedSpans(t, j); timings["device"] == 0 || len(timings) != 1 {
		t.Errorf("the collectives' timings while kernels were shed: %v", timings)
	}
	for _, c := range j.timedCalls(t) {
		c.expectItsLongestChannel(t)
	}
	if missing := j.events.of("note").where(func(e event) bool { return e.Name == "cupti_times_missing" }); len(missing) > 0 {
		t.Errorf("the shedding is taken for a fault: %+v", missing)
	}
}

func TestShedDoorbellsLeaveNoStalePacket(t *testing.T) {
	testbed.RequireRoot(t)
	const calmLaunches = 20
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	job, err := version.StartBench()
	must(t, err)
	defer job.Close()
	launch := func(calls int64) {
		_, err := job.Run(rocm.LaunchLoop, calls)
		must(t, err)
	}
	tr := attach(t, job.PID, "--max-overhead=1")
	tr.awaitShedding(true, func() { launch(5000) })
	launch(5000)
	tr.awaitShedding(false, aMoment)
	launch(calmLaunches)
	all := tr.stop()
	wantOnlyShedding(t, all)
	shedAt := all.kernelsShed()[0].Time
	after := all.of("kernel").where(func(e event) bool { return e.Time > shedAt })
	if len(after) != calmLaunches || slices.ContainsFunc(after, func(e event) bool { return e.Stream == "" }) {
		t.Errorf("the calm job made %d launches, and the trace has %d, or not their streams", calmLaunches, len(after))
	}
}
