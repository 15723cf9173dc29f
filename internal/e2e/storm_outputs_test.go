//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

// stormTolerance allows for the conversion of the GPU's clock and the driver's to Unix time.
const stormTolerance = 20 * time.Microsecond

// A tracedStorm is a migration storm as the emulator logged it, and gtrace's files of it.
type tracedStorm struct {
	*trace
	truth rocm.Truth
	// migrated includes the stalls that dropCutStalls took out of the truth.
	migrated uint64
}

func TestMigrationStormShowsItsCause(t *testing.T) {
	testbed.RequireRoot(t)
	machine := rocm.StartMachine(t, rocm.MachineOptions{})
	job := rocm.Start(t, rocm.Options{Workload: rocm.Storm, Machine: machine, ForceProfiling: true})
	command := machine.Gtrace(gtrace, "-p", strconv.Itoa(job.PID), "-o", captureFile, "-o", eventsFile, "-o", "storm.pftrace", "-o", "storm.pb.gz")
	command.Dir = t.TempDir()
	tr := startTraceWith(t, command)
	must(t, job.Run())
	must(t, tr.Stop())
	truth, err := job.TruthAfterGate()
	must(t, err)
	if len(truth.Stalls) == 0 {
		t.Fatal("the job did not stall")
	}

	s := tracedStorm{trace: tr, truth: truth}
	for _, stall := range truth.Stalls {
		s.migrated += stall.Bytes
	}
	s.dropCutStalls(t)
	t.Run("perfetto", s.checkPerfetto)
	t.Run("report", s.checkReport)
	t.Run("pprof", s.checkProfile)
}

// dropCutStalls forgets the stalls that gtrace did not pair because, on a busy machine, it found
// the driver's buffer so full that lines might have been dropped between their ends.
func (s *tracedStorm) dropCutStalls(t *testing.T) {
	t.Helper()
	all, total := s.events(), len(s.truth.Stalls)
	for _, e := range all.of("kfd").where(func(e event) bool { return e.Unfinished }) {
		s.truth.Stalls = slices.DeleteFunc(s.truth.Stalls, func(stall rocm.Stall) bool {
			return stall.Name == e.Name && rocm.GPUs[stall.GPU].PCI() == e.GPU && stormTimesAgree(stall.Start.Unix(), e.Time)
		})
	}
	if cut, gaps := total-len(s.truth.Stalls), len(all.of("lost")); cut > 2*gaps || cut > total/2 {
		t.Fatalf("%d of %d stalls are unfinished, with %d gaps", cut, total, gaps)
	}
}

// A stormSpan is a slice, or what the truth says that it should be.
type stormSpan struct {
	Name            string
	Start, Duration int64
}

func stormRow(gpu int, title string) string { return "GPU " + rocm.GPUs[gpu].PCI() + " · " + title }

func (s tracedStorm) rows() map[string][]stormSpan {
	rows := map[string][]stormSpan{}
	add := func(row, name string, start, end rocm.BootTime) {
		rows[row] = append(rows[row], stormSpan{name, start.Unix(), int64(end - start)})
	}
	for _, k := range s.truth.Kernels() {
		add(stormRow(k.GPU, fmt.Sprint("queue ", k.Queue)), k.Name, k.Start, k.End)
	}
	looks := map[string]struct{ title, name string }{
		"page_fault":     {"stalls: faults", "page_fault"},
		"migrate":        {"stalls: migrations", "migrate to GPU: gpu_fault"},
		"queue_eviction": {"stalls: evictions", "queue_eviction: userptr"},
	}
	for _, stall := range s.truth.Stalls {
		add(stormRow(stall.GPU, looks[stall.Name].title), looks[stall.Name].name, stall.Start, stall.End)
	}
	return rows
}

// stalled returns for how long a GPU was stalled between two times.
func (s tracedStorm) stalled(gpu int, from, to rocm.BootTime) (total int64) {
	stalls := thoseThat(s.truth.Stalls, func(stall rocm.Stall) bool { return stall.GPU == gpu })
	slices.SortFunc(stalls, func(a, b rocm.Stall) int { return int(a.Start - b.Start) })
	for _, stall := range stalls {
		if start, end := max(stall.Start, from), min(stall.End, to); start < end {
			total, from = total+int64(end-start), end
		}
	}
	return total
}

func stormTimesAgree(a, b int64) bool { return time.Duration(a-b).Abs() <= stormTolerance }

func (s tracedStorm) checkPerfetto(t *testing.T) {
	loaded := traceproc.Open(t, s.path("storm.pftrace"))
	loaded.CheckClean()
	rows, stalled, labels := map[string][]stormSpan{}, map[string]int64{}, ""
	for _, drawn := range loaded.Slices() {
		if strings.HasSuffix(drawn.Track, " · stalled") {
			stalled[drawn.Track] += drawn.Args["stall_ns"].(int64)
			labels += drawn.Name + "\n"
		} else if drawn.TID == 0 && drawn.Category == "kernel" || drawn.Category == "kfd" && drawn.Dur > 0 {
			rows[drawn.Track] = append(rows[drawn.Track], stormSpan{drawn.Name, drawn.TS, drawn.Dur})
		}
	}
	if diff := cmp.Diff(s.rows(), rows, cmp.Comparer(stormTimesAgree)); diff != "" {
		t.Errorf("kernels and stalls (-truth +Perfetto):\n%.6000s", diff)
	}
	for gpu := range rocm.GPUs {
		if got, want := stalled[stormRow(gpu, "stalled")], s.stalled(gpu, 0, rocm.Now()); got != want {
			t.Errorf("the bursts of GPU %d hold %d ns of stalls, want %d", gpu, got, want)
		}
	}
	wantPhrases(t, labels, "page faults", "MiB migrated to GPU (gpu_fault)", "1 queue eviction (userptr)")

	migrated := thoseThat(loaded.Counters(), func(c traceproc.Counter) bool { return c.Track == "migrated_to_gpu · "+rocm.GPUs[0].PCI() })
	if len(migrated) == 0 || uint64(migrated[len(migrated)-1].Value) != s.migrated {
		t.Errorf("the counter does not end at %d: %v", s.migrated, migrated)
	}
}

func (s tracedStorm) checkReport(t *testing.T) {
	var report struct {
		Stalls []struct {
			GPU     string
			Stalled int64  `json:"stall_ns"`
			ToGPU   uint64 `json:"bytes_to_gpu"`
		}
		Kernels []struct {
			Name     string
			InStalls int64 `json:"in_stalls_ns"`
		}
		NotSeenToEnd map[string]int `json:"not_seen_to_end"`
	}
	must(t, json.Unmarshal([]byte(outputOf(t, gtraceIn(s.dir, "report", "--json", captureFile))), &report))

	if len(report.Stalls) != len(rocm.GPUs) || report.Stalls[0].ToGPU != s.migrated {
		t.Fatalf("stalls: %+v", report.Stalls)
	}
	for gpu, got := range report.Stalls {
		if want := s.stalled(gpu, 0, rocm.Now()); got.GPU != rocm.GPUs[gpu].PCI() || got.Stalled != want {
			t.Errorf("got %+v, want %d ns on GPU %d", got, want, gpu)
		}
	}
	got, want := map[string]int64{}, map[string]int64{}
	for _, k := range report.Kernels {
		got[k.Name] = k.InStalls
	}
	for _, k := range s.truth.Kernels() {
		want[k.Name] += s.stalled(k.GPU, k.Start, k.End)
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(stormTimesAgree)); diff != "" {
		t.Errorf("time in stalls (-truth +report):\n%s", diff)
	}
	if len(report.NotSeenToEnd) > 0 {
		t.Errorf("not seen to end: %v", report.NotSeenToEnd)
	}
	wantPhrases(t, s.Stdout(), "migrate to GPU: gpu_fault", "queue_eviction: userptr", "in stalls", "The driver stalled")
}

func (s tracedStorm) checkProfile(t *testing.T) {
	p, err := profile.ParseData(contentOf(t, s.path("storm.pb.gz")))
	must(t, err)
	if p.DefaultSampleType != "gpu_time" {
		t.Errorf("the profile opens on %s", p.DefaultSampleType)
	}
	gpuTime := slices.IndexFunc(p.SampleType, func(v *profile.ValueType) bool { return v.Type == "gpu_time" })
	got, want := map[string]int64{}, map[string]int64{}
	for _, sample := range p.Sample {
		if sample.Location[1].Line[0].Function.Name == "kernel" {
			got[sample.Location[0].Line[0].Function.Name] += sample.Value[gpuTime]
		}
	}
	for _, k := range s.truth.Kernels() {
		want[k.Name] += int64(k.Duration())
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(stormTimesAgree)); diff != "" {
		t.Errorf("GPU time (-truth +profile):\n%s", diff)
	}
}
