//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// An inspectorRecord is a line of a log, without the coll_ or p2p_ that starts some of its keys.
type inspectorRecord struct {
	Header struct {
		ID    string
		Rank  int
		Ranks int `json:"n_ranks"`
		Nodes int `json:"nnodes"`
	}
	Metadata struct {
		Mechanism string `json:"rec_mechanism"`
		PID       int
	}
	Perf struct {
		Coll, P2P string
		Number    int64 `json:"sn"`
		Peer      *int
		Bytes     uint64  `json:"msg_size_bytes"`
		Time      int64   `json:"exec_time_us"`
		Source    string  `json:"timing_source"`
		Algorithm float64 `json:"algobw_gbs"`
		Bus       float64 `json:"busbw_gbs"`
		Trace     struct {
			Channels []struct {
				ID   int   `json:"channel_id"`
				Stop int64 `json:"kernel_stop_ts"`
			} `json:"kernel_events"`
		} `json:"event_trace_ts"`
	}
}

func inspectorLog(t *testing.T, dir string, pid int) (records []inspectorRecord) {
	t.Helper()
	host, err := os.Hostname()
	must(t, err)
	unprefixed := strings.NewReplacer(`"coll_`, `"`, `"p2p_`, `"`)
	for line := range strings.Lines(string(contentOf(t, filepath.Join(dir, fmt.Sprintf("%s-pid%d.log", host, pid))))) {
		var r inspectorRecord
		must(t, json.Unmarshal([]byte(unprefixed.Replace(line)), &r))
		records = append(records, r)
	}
	return records
}

// inspectorBandwidths are in 1e9 bytes a second.
func inspectorBandwidths(call testbed.Call, microseconds int64) (algorithm, bus float64) {
	algorithm, n := float64(call.Bytes)/float64(microseconds)/1e3, float64(call.NRanks)
	switch call.Name {
	case "AllReduce":
		return algorithm, algorithm * 2 * (n - 1) / n
	case "AllGather", "ReduceScatter":
		return algorithm * n, algorithm * (n - 1)
	}
	return algorithm, algorithm
}

func (r inspectorRecord) expectRun(t *testing.T, s seenCall, run testbed.CallRun) {
	t.Helper()
	perf, call := r.Perf, run.Call
	s.expect(t, "rank", r.Header.Rank, call.Rank)
	s.expect(t, "n_ranks", r.Header.Ranks, call.NRanks)
	s.expect(t, "nnodes", r.Header.Nodes, 1)
	s.expect(t, "timing_source", perf.Source, "kernel_gpu")
	s.expect(t, "is a transfer", perf.P2P != "", call.Peer != nil)
	if algorithm, bus := inspectorBandwidths(call, perf.Time); math.Abs(perf.Algorithm-algorithm) > 1e-6 || math.Abs(perf.Bus-bus) > 1e-6 {
		t.Errorf("%s: the bandwidths are %f and %f, want %f and %f", s, perf.Algorithm, perf.Bus, algorithm, bus)
	}
	// The others have the first launch, which comes before NCCL's timers are on, and are destroyed
	// before NCCL need have reported their last.
	if call.Comm != "world" && call.Comm != "second" && strings.HasSuffix(r.Metadata.Mechanism, "kernel_span") {
		if want := run.Kernel.End - run.Kernel.Start; abs(perf.Time*int64(time.Microsecond)-want) > durationSlack {
			t.Errorf("%s: it took %d µs, want its kernel's %d ns", s, perf.Time, want)
		}
		return
	}
	s.expect(t, "rec_mechanism", r.Metadata.Mechanism, "nccl_profiler_interface")
	s.expect(t, "exec_time_us", perf.Time, run.Longest().Duration().Microseconds())
	s.expect(t, "channels", len(perf.Trace.Channels), len(run.Channels()))
	for _, got := range perf.Trace.Channels {
		if !slices.ContainsFunc(run.Channels(), func(c testbed.Channel) bool {
			return c.ID == got.ID && c.End-clockSlack <= (got.Stop+1)*int64(time.Microsecond)
		}) {
			t.Errorf("%s: the event trace has %+v, and these ran: %+v", s, got, run.Channels())
		}
	}
}

func TestInspectorLogsKeepEveryCollective(t *testing.T) {
	t.Parallel()
	// Three ranks tell the formulas apart, and without the variable NCCL does not time a Broadcast.
	j := installed(t, testbed.Options{
		Workload: testbed.Coverage, Ranks: 3, Warmup: 2, Steps: 2, NoSelfSends: true, DebugLog: true,
		Env: []string{"NCCL_ALLGATHERV_ENABLE=0"},
	})
	dir := j.trace.path("logs")
	outputOf(t, gtraceIn(j.trace.dir, "export", captureFile, "-o", "inspector="+dir))
	for _, rank := range j.ranks {
		log, err := j.DebugLog(rank.number)
		must(t, err)
		left := inspectorLog(t, dir, j.RankPIDs[rank.number])
		if len(left) == 0 || len(left) != len(rank.truth.Runs) {
			t.Fatalf("rank %d ran %d, and its log has %d", rank.number, len(rank.truth.Runs), len(left))
		}
		for _, run := range rank.truth.Runs {
			s, call := seenCall{rank: rank.number, call: run.Call}, run.Call
			i := slices.IndexFunc(left, func(r inspectorRecord) bool {
				return r.Perf.Coll+r.Perf.P2P == call.Name && r.Perf.Bytes == call.Bytes && fieldText(r.Perf.Peer) == fieldText(call.Peer)
			})
			if i < 0 {
				t.Fatalf("%s has no record", s)
			}
			r := left[i]
			left = slices.Delete(left, i, i+1)
			r.expectRun(t, s, run)
			s.expect(t, "pid", r.Metadata.PID, j.RankPIDs[rank.number])
			if call.Seq != nil {
				s.expect(t, "coll_sn", r.Perf.Number, call.Seq)
			}
			if hash, isLogged := log.Hashes[call.Comm]; isLogged {
				s.expect(t, "id", r.Header.ID, fmt.Sprintf("0x%.14s", strings.TrimLeft(hash, "0")))
			}
		}
	}
}
