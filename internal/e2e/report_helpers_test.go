//go:build linux

package e2e

import (
	"encoding/json"
	"os/exec"
	"slices"
	"testing"
)

// An analysis is what report --json says of the ranks, read by the documented names.
type analysis struct {
	Findings []analysisFinding
	Clocks   []struct {
		Host, Method string
		Offset       int64   `json:"offset_ns"`
		Drift        float64 `json:"drift_ppm"`
		Error        *int64  `json:"error_ns"`
	}
	Latecomers []struct {
		WorldRank         int `json:"world_rank"`
		Collectives, Last int
		LastBy            int64 `json:"last_by_ns"`
		HeldUp            int64 `json:"held_up_ns"`
	}
	Ranks []struct {
		WaitShare float64 `json:"wait_share"`
	}
	Step *struct {
		Mean int64 `json:"mean_ns"`
	}
	GPUTime *struct {
		Duration      int64 `json:"duration_ns"`
		Idle          int64 `json:"idle_ns"`
		Compute       int64 `json:"compute_ns"`
		Communication int64 `json:"communication_ns"`
		Overlap       int64 `json:"overlap_ns"`
	} `json:"gpu_time"`
	Bandwidths []struct {
		Bus      float64 `json:"busbw_gbs"`
		Transfer float64 `json:"transfer_busbw_gbs"`
	} `json:"bandwidth_by_size"`
	MissingRanks []int                          `json:"missing_ranks"`
	CannotTell   []struct{ About, Cure string } `json:"cannot_tell"`

	arguments []string
}

type analysisFinding struct {
	Kind, Cause, Message, Timing string
	Ranks                        []int
	Blocked                      struct{ Ranks []int }
	Stack, Evidence              []string
}

func analysisOf(t *testing.T, arguments ...string) analysis {
	t.Helper()
	r := run(t, exec.Command(gtrace, append([]string{"report", "--json"}, arguments...)...))
	a := analysis{arguments: arguments}
	if err := json.Unmarshal([]byte(r.stdout), &a); err != nil || r.status != 0 {
		t.Fatalf("%v: %v", err, r)
	}
	return a
}

func (a analysis) text(t *testing.T) string {
	return run(t, exec.Command(gtrace, append([]string{"report"}, a.arguments...)...)).stdout
}

func (a analysis) cannotTell(about string) bool {
	return slices.ContainsFunc(a.CannotTell, func(u struct{ About, Cure string }) bool { return u.About == about && u.Cure != "" })
}

// expectFault requires the first finding to be this one, and no other to blame another rank.
func (a analysis) expectFault(t *testing.T, kind, cause string, ranks ...int) analysisFinding {
	t.Helper()
	if len(a.Findings) == 0 {
		t.Fatalf("no finding:\n%s", a.text(t))
	}
	first := a.Findings[0]
	blamesOthers := slices.ContainsFunc(a.Findings, func(f analysisFinding) bool { return f.Kind != "lost" && !slices.Equal(f.Ranks, ranks) })
	if first.Kind != kind || first.Cause != cause || blamesOthers || len(first.Evidence) == 0 || first.Timing == "" {
		t.Fatalf("want a %s (%s) of %v, got %+v:\n%s", kind, cause, ranks, a.Findings, a.text(t))
	}
	return first
}

func (a analysis) expectHealthy(t *testing.T) {
	t.Helper()
	if len(a.Findings) > 0 {
		t.Errorf("findings: %+v:\n%s", a.Findings, a.text(t))
	}
}
