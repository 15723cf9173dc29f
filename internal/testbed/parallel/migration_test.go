//go:build linux

package parallel

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func TestMigrationsAreReportedWhileAKernelStalls(t *testing.T) {
	testbed.RequireRoot(t)
	dir := t.TempDir()
	gtrace, err := testbed.BuildGtrace(dir)
	check(t, err)
	machine := rocm.StartMachine(t, rocm.MachineOptions{})
	job := Start(t, Options{Options: testbed.Options{Steps: 3}, Machine: machine, Fault: Fault{Kind: Migration, Rank: 2}})
	path := filepath.Join(dir, "events.jsonl")
	tracer, err := testbed.StartTracer(machine.Gtrace(gtrace, "-p", strconv.Itoa(job.PID), "-o", path))
	check(t, err)
	t.Cleanup(tracer.Kill)
	check(t, job.Run())
	check(t, tracer.Stop())

	truth, err := job.TruthAfterGate(2)
	check(t, err)
	events, err := os.ReadFile(path)
	check(t, err)
	migrations := 0
	for line := range bytes.Lines(events) {
		var e struct {
			Name string
			PID  int
			Time int64 `json:"ts_ns"`
		}
		check(t, json.Unmarshal(line, &e))
		if e.Name != "migrate" {
			continue
		}
		migrations++
		const clocksDiffer = int64(time.Millisecond)
		within := slices.ContainsFunc(truth.Device, func(work testbed.DeviceWork) bool {
			return work.Comm == "" && work.End-work.Start > int64(job.Options.Fault.Delay) && work.Start-clocksDiffer < e.Time && e.Time < work.End
		})
		if e.PID != job.RankPIDs[2] || !within {
			t.Errorf("no kernel of rank 2 stalled during %s", line)
		}
	}
	// The last step's lines may still be on their way when the trace ends.
	if migrations < 2*15 || migrations > 3*15 {
		t.Errorf("%d migrations in 3 steps, want 15 in each\n%s", migrations, tracer.Stderr())
	}
}
