//go:build linux

package gputest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ianlancetaylor/demangle"

	"github.com/gtrace/gtrace/internal/testbed"
)

// These types are what testdata/gpu/compare.py reads.
type (
	comparison struct {
		Mode      string  `json:"mode"`
		Tolerance float64 `json:"tolerance"`
		Note      string  `json:"note,omitempty"`
		Ranks     []rank  `json:"ranks"`
	}
	rank struct {
		PID         int      `json:"pid"`
		Begin       int64    `json:"begin_ns"`
		End         int64    `json:"end_ns"`
		Collectives []string `json:"collectives"`
		Works       []work   `json:"works"`
	}
	work struct {
		Kind      testbed.Kind `json:"kind"`
		Name      string       `json:"name"`
		Grid      [3]uint32    `json:"grid"`
		Block     [3]uint32    `json:"block"`
		Bytes     uint64       `json:"bytes"`
		Direction string       `json:"direction"`
		Start     int64        `json:"start_ns"`
		Duration  int64        `json:"duration_ns"`
		Replay    int          `json:"replay,omitempty"`
	}
)

// A simulated trace has the simulator's log in the place of torch.profiler's.
type simulated struct {
	capture string
	ranks   []rank
}

func traceSimulator(t *testing.T, env []string) simulated {
	job := testbed.Start(t, testbed.Options{Env: env})
	s := simulated{capture: filepath.Join(t.TempDir(), "job.gtrace")}
	tracer, err := testbed.StartTracer(exec.Command(gtrace(t), "-p", strconv.Itoa(job.PID), "-o", s.capture))
	must(t, err)
	defer tracer.Kill()
	begin := time.Now().UnixNano()
	must(t, job.Run())
	end := time.Now().UnixNano()
	must(t, tracer.Stop())

	for number, pid := range job.RankPIDs {
		truth, err := job.TruthAfterGate(number)
		must(t, err)
		r := rank{PID: pid, Begin: begin, End: end}
		for _, call := range truth.Of(testbed.KindCollective) {
			r.Collectives = append(r.Collectives, call.Name)
		}
		slices.SortFunc(truth.Device, func(a, b testbed.DeviceWork) int { return cmp.Compare(a.Submit, b.Submit) })
		for _, w := range truth.Device {
			r.Works = append(r.Works, work{
				Kind: w.Kind, Name: demangle.Filter(w.Name), Grid: w.Grid, Block: w.Block,
				Bytes: w.Bytes, Direction: w.Direction, Start: w.Start, Duration: w.End - w.Start,
			})
		}
		s.ranks = append(s.ranks, r)
	}
	return s
}

// fixture writes a fixture of one case, whose truth a test may first falsify.
func (s simulated) fixture(t *testing.T, mode string, falsify func(*comparison)) string {
	c := comparison{Mode: mode, Tolerance: 0.15, Ranks: slices.Clone(s.ranks)}
	for i, r := range c.Ranks {
		c.Ranks[i].Works = slices.Clone(r.Works)
	}
	falsify(&c)
	var truth bytes.Buffer
	compressed := gzip.NewWriter(&truth)
	must(t, json.NewEncoder(compressed).Encode(map[string]any{"cases": map[string]comparison{"job": c}}))
	must(t, compressed.Close())

	folder := filepath.Join(t.TempDir(), "gpu-simulated")
	must(t, os.Mkdir(folder, 0o755))
	must(t, os.WriteFile(filepath.Join(folder, "truth.json.gz"), truth.Bytes(), 0o644))
	must(t, os.Symlink(s.capture, filepath.Join(folder, "job.gtrace")))
	return folder
}
