//go:build linux

package e2e

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/blas"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// loggedTotals returns what the counters should be for a rank's calls, by their names.
func loggedTotals(truth testbed.Truth) map[string]float64 {
	totals := map[string]float64{}
	for _, c := range truth.Calls {
		switch c.Kind {
		case testbed.KindCollective:
			totals["collective_calls_total"]++
			totals["collective_bytes_total"] += float64(c.Bytes)
		case testbed.KindCopy:
			totals["copies_total"]++
			totals["copy_bytes_total"] += float64(c.Bytes)
		case testbed.KindWait:
			totals["waits_total"]++
		case testbed.KindAlloc:
			totals["allocations_total"]++
			totals["allocated_bytes_total"] += float64(c.Bytes)
		case testbed.KindFree:
			totals["frees_total"]++
		case testbed.KindGraphLaunch:
			totals["graph_launches_total"]++
		default:
		}
	}
	for _, work := range truth.Device {
		if work.Kind == testbed.KindKernel {
			totals["kernel_launches_total"]++
		}
	}
	return totals
}

func TestRealPrometheusAndTheTextfileAgreeWithTheJobsLog(t *testing.T) {
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{Steps: 10, Env: agentSettings(t)})
	w := startWatch(t, job.PID, "--textfile", "gtrace.prom")
	query := startPrometheus(t, w.address)
	must(t, job.Run())

	// The gauges hold for one window, so they are caught as they pass.
	var page []byte
	pollUntil(t, "a window has bandwidths", func() bool {
		page = w.page()
		return len(parseScrape(t, page).of("collective_bus_bandwidth_bytes_per_second", "op", "AllReduce")) > 0
	})
	checkWithPromtool(t, page)
	checkBandwidths(t, job, parseScrape(t, page))

	for source, read := range map[string]func() scraped{
		"Prometheus":   func() scraped { return query(`{__name__=~"gtrace_.*"}`) },
		"the textfile": func() scraped { return parseScrape(t, contentOf(t, w.path("gtrace.prom"))) },
	} {
		for rank, pid := range job.RankPIDs {
			truth, err := job.TruthAfterGate(rank)
			must(t, err)
			var all scraped
			totals := loggedTotals(truth)
			pollUntil(t, source+" has all of a rank's work", func() bool {
				all = read().of("", "rank", rank, "pid", pid)
				return all.sum("kernel_launches_total") >= totals["kernel_launches_total"] &&
					all.sum("collective_calls_total") >= totals["collective_calls_total"] && all.sum("copies_total") >= totals["copies_total"]
			})
			totals["collective_duration_seconds_count"] = totals["collective_calls_total"]
			for name, want := range totals {
				if got := all.sum(name); got != want {
					t.Errorf("%s has %s = %v for rank %d, want %v", source, name, got, rank, want)
				}
			}
			var want time.Duration
			for _, run := range truth.Runs {
				want += run.Longest().Duration()
			}
			if got := all.sum("collective_duration_seconds_sum"); math.Abs(got/want.Seconds()-1) > 0.01 {
				t.Errorf("%s has %v s of collectives for rank %d, want %v", source, got, rank, want)
			}
		}
	}
	checkWithPromtool(t, contentOf(t, w.path("gtrace.prom")))

	must(t, job.Quit())
	must(t, w.Wait())
	wantPhrases(t, w.Stderr(), "The job has ended")
	if left := parseScrape(t, contentOf(t, w.path("gtrace.prom"))).of("", "rank", 0); len(left) > 0 {
		t.Errorf("the textfile still has %v", left)
	}
}

// checkBandwidths wants each within those of the single collectives. For two ranks, an all-reduce's bus
// bandwidth is its algorithm bandwidth.
func checkBandwidths(t *testing.T, job *testbed.Job, all scraped) {
	t.Helper()
	for _, s := range all.of("collective_bus_bandwidth_bytes_per_second", "op", "AllReduce") {
		rank, err := strconv.Atoi(string(s.Metric["rank"]))
		must(t, err)
		size, err := strconv.ParseUint(string(s.Metric["size"]), 10, 64)
		must(t, err)
		truth, err := job.TruthAfterGate(rank)
		must(t, err)
		least, most := math.Inf(1), 0.0
		for _, run := range truth.Runs {
			if run.Call.Name == "AllReduce" && size/4 < run.Call.Bytes && run.Call.Bytes <= size {
				rate := float64(run.Call.Bytes) / run.Longest().Duration().Seconds()
				least, most = min(least, rate), max(most, rate)
			}
		}
		if rate := float64(s.Value); rate < 0.99*least || rate > 1.01*most {
			t.Errorf("%v is outside %g to %g", s, least, most)
		}
	}
}

func TestWatchNamesTheCurrentStraggler(t *testing.T) {
	testbed.RequireRoot(t)
	for kind, counter := range map[parallel.Kind]string{parallel.GC: "gc_seconds_total", parallel.DataLoader: "dataloader_seconds_total"} {
		t.Run(string(kind), func(t *testing.T) {
			job := parallel.Start(t, parallel.Options{
				Options: testbed.Options{Steps: testbed.UntilStopped}, Fault: parallel.Fault{Kind: kind, Rank: 2, Delay: 80 * time.Millisecond},
			})
			w := startWatch(t, job.PID)
			must(t, job.Go())
			var all scraped
			pollUntil(t, "rank 2 alone is a straggler, with its cause", func() bool {
				all = w.scrape()
				return all.sum("straggler") == 1 && all.sum("straggler", "rank", 2, "pid", job.RankPIDs[2], "cause", kind) == 1
			})
			if late, peer := all.sum(counter, "rank", 2), all.sum(counter, "rank", 0); late <= peer {
				t.Errorf("%s is %v for the straggler and %v for a peer", counter, late, peer)
			}
			if timed := all.of("collective_duration_seconds_count"); len(timed) > 0 || all.sum("collective_calls_total") == 0 {
				t.Errorf("a job with no device times has %v, and %v collectives", timed, all.sum("collective_calls_total"))
			}
			checkWithPromtool(t, w.page())
			must(t, job.Stop())
			must(t, job.Done())
			pollUntil(t, "the straggler is forgotten", func() bool { return len(w.scrape().of("straggler")) == 0 })
		})
	}
}

func TestWatchCountsTheEventsOfAMDsDriver(t *testing.T) {
	testbed.RequireRoot(t)
	machine := rocm.StartMachine(t, rocm.MachineOptions{})
	job := rocm.Start(t, rocm.Options{Workload: rocm.Storm, Machine: machine, ForceProfiling: true})
	command := machine.Gtrace(gtrace, watchArguments("-p", strconv.Itoa(job.PID))...)
	command.Dir = t.TempDir()
	w := startWatchWith(t, command)
	must(t, job.Run())
	truth, err := job.TruthAfterGate()
	must(t, err)
	var migrated float64
	for _, stall := range truth.Stalls {
		migrated += float64(stall.Bytes)
	}
	all := w.await(migrated, "sampled_value", "name", "migrated_to_gpu")
	if got := all.sum("kfd_bytes_total", "event", "migrate"); got < migrated || all.sum("kfd_seconds_total", "event", "page_fault") <= 0 {
		t.Errorf("%v bytes migrated, and the metrics are %v", migrated, all.of("kfd_bytes_total"))
	}
	checkWithPromtool(t, w.page())
}

func TestWatchCountsAllocationsAndGraphs(t *testing.T) {
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{Workload: testbed.CUDA, Ranks: 1, Steps: 2})
	w := startWatch(t, job.PID)
	must(t, job.Run())
	truth, err := job.TruthAfterGate(0)
	must(t, err)
	totals := loggedTotals(truth)
	for _, name := range []string{"allocations_total", "allocated_bytes_total", "frees_total", "graph_launches_total"} {
		w.await(totals[name], name)
	}
	checkWithPromtool(t, w.page())
}

func TestWatchGivesTheTFLOPSOfProductsWithDeviceTimes(t *testing.T) {
	testbed.RequireRoot(t)
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	options, err := blas.OnROCm(version, "0")
	must(t, err)
	options.ForceProfiling = true
	job := rocm.Start(t, options)
	w, tr := startWatch(t, job.PID), attach(t, job.PID)
	must(t, job.Run())
	var page []byte
	pollUntil(t, "a window has TFLOPS", func() bool {
		page = w.page()
		return len(parseScrape(t, page).of("matmul_tflops")) > 0
	})
	checkWithPromtool(t, page)

	tr.stop()
	products, seconds, least, most := 0.0, 0.0, math.Inf(1), 0.0
	for _, s := range wantLoggedProducts(t, job, tr) {
		if s.TFLOPS != nil {
			products, seconds = products+1, seconds+time.Duration(*s.Duration).Seconds()
			least, most = min(least, *s.TFLOPS), max(most, *s.TFLOPS)
		}
	}
	all := w.await(products, "matmul_duration_seconds_count")
	if got := all.sum("matmul_duration_seconds_sum"); math.Abs(got/seconds-1) > 0.01 || all.sum("matmul_calls_total") != products {
		t.Errorf("%v products took %v s, want %v and %v", all.sum("matmul_calls_total"), got, products, seconds)
	}
	for _, s := range parseScrape(t, page).of("matmul_tflops") {
		if rate := float64(s.Value); rate < 0.99*least || rate > 1.01*most {
			t.Errorf("%v is outside %g to %g", s, least, most)
		}
	}
}
