//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"github.com/ianlancetaylor/demangle"

	"github.com/gtrace/gtrace/internal/testbed"
)

func goToolPprof(t *testing.T, arguments ...string) string {
	t.Helper()
	return outputOf(t, exec.Command("go", slices.Concat([]string{"tool", "pprof"}, arguments)...))
}

// A profileRow is what samples are summed by. Only kernels and collectives have a name, since the
// job logs the runtime's calls and gtrace the driver's.
type profileRow struct {
	Rank                       int
	Kind, Name, Comm, CommName string
}

type profileSums map[profileRow][2]int64

func (sums profileSums) add(row profileRow, calls, bytes int64) {
	sums[row] = [2]int64{sums[row][0] + calls, sums[row][1] + bytes}
}

func loggedProfile(t *testing.T, j tracedJob, r tracedRank) profileSums {
	t.Helper()
	log, err := j.DebugLog(r.number)
	must(t, err)
	sums := profileSums{}
	for _, call := range r.truth.Calls {
		row := profileRow{Rank: r.number, Kind: string(call.Kind)}
		switch call.Kind {
		case testbed.KindCollective:
			row.Name, row.Comm, row.CommName = call.Name, log.Hashes[call.Comm], "data_parallel"
			sums.add(row, 1, int64(call.Bytes))
		case testbed.KindCopy, testbed.KindAlloc:
			sums.add(row, 1, int64(call.Bytes))
		case testbed.KindFree, testbed.KindWait:
			sums.add(row, 1, 0)
		}
	}
	for _, work := range r.truth.Device {
		if work.Kind == testbed.KindKernel {
			sums.add(profileRow{Rank: r.number, Kind: "kernel", Name: demangle.Filter(work.Name)}, 1, 0)
		}
	}
	return sums
}

func TestPprofReadsTheCallsAndBytesOfTheJobsLog(t *testing.T) {
	t.Parallel()
	j := traceWithTruth(t, testbed.Options{DebugLog: true, RanksPerNode: 1}, "-o", "live.pb.gz")
	for _, r := range j.ranks {
		t.Run(fmt.Sprint("rank_", r.number), func(t *testing.T) {
			p, err := profile.ParseData([]byte(goToolPprof(t, "-proto", fmt.Sprint("-tagfocus=rank=", r.number), j.trace.path("live.pb.gz"))))
			must(t, err)
			got, totals := profileSums{}, map[string]int64{}
			for _, sample := range p.Sample {
				values := map[string]int64{}
				for i, sampleType := range p.SampleType {
					values[sampleType.Type] = sample.Value[i]
					totals[sampleType.Type] += sample.Value[i]
				}
				row := profileRow{Rank: int(sample.NumLabel["rank"][0]), Kind: sample.Location[1].Line[0].Function.Name}
				if row.Kind == "kernel" || row.Kind == "collective" {
					row.Name = sample.Location[0].Line[0].Function.Name
				}
				if labels := sample.Label; len(labels["comm"]) > 0 && len(labels["comm_name"]) > 0 {
					row.Comm, row.CommName = labels["comm"][0], labels["comm_name"][0]
				}
				got.add(row, values["calls"], values["bytes"])
			}
			if diff := cmp.Diff(loggedProfile(t, j, r), got); diff != "" {
				t.Errorf("calls and bytes (-job +profile):\n%s", diff)
			}

			want := map[string]int64{"gpu_time": 0}
			blocks := func(e event) bool { return e.Kind == "wait" || e.Direction == "DtoH" && e.HostDuration != nil }
			for _, e := range r.events.where(blocks) {
				want["host_wait"] += *e.HostDuration
			}
			for _, e := range r.events.of("kernel").where(func(e event) bool { return e.Timing == "observed" }) {
				want["observed_time"] += *e.Duration
			}
			for name, time := range want {
				if totals[name] != time {
					t.Errorf("%s is %d, and in JSON Lines %d", name, totals[name], time)
				}
			}
		})
	}
}
