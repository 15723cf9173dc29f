//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
)

// A hangReport is what hang --json prints, read by the documented names.
type hangReport struct {
	Verdict     string
	Findings    []hangFinding
	Remarks     []string
	Processes   int
	Watched     int64                  `json:"watched_ns"`
	NotCaptured *struct{ Ranks []int } `json:"not_captured"`

	Communicators []struct {
		Comm     string
		NRanks   int
		Progress []struct {
			Ranks  []int
			Issued map[string]int
			Total  *int `json:"issued_total"`
		}
	}
	Stacks []struct {
		Ranks   []int
		Doing   string
		Waiting bool `json:"gpu_wait"`
		Other   bool `json:"other_thread"`
		Stack   []string
	}
	Queues []struct {
		GPU     string
		Pending int
		Packets []string
	}
	Notes []struct{ Code string }

	printed string
}

type hangFinding struct {
	Kind, Cause, Message, Comm string
	Ranks                      []int
	Blocked                    struct{ Ranks []int }
	Stack, Evidence            []string
	Moments                    []json.RawMessage
}

// shortWatch is enough for a job that is known to be stuck.
const shortWatch = "600ms"

func hangReportOf(t *testing.T, command *exec.Cmd) (r hangReport) {
	t.Helper()
	ended := run(t, command)
	if r.printed = ended.String(); ended.status != 0 || json.Unmarshal([]byte(ended.stdout), &r) != nil {
		t.Fatal(ended)
	}
	return r
}

func hangOf(t *testing.T, pid int, arguments ...string) hangReport {
	t.Helper()
	return hangReportOf(t, exec.Command(gtrace, slices.Concat([]string{"hang", "--json", "-d", shortWatch, "-p", strconv.Itoa(pid)}, arguments)...))
}

// only requires one finding, with this cause and these ranks at fault and blocked.
func (r hangReport) only(t *testing.T, kind, cause string, ranks, blocked []int) hangFinding {
	t.Helper()
	want := fmt.Sprint(kind, " ", cause, " ", ranks, blocked)
	if len(r.Findings) != 1 {
		t.Fatalf("want only %s:\n%s", want, r.printed)
	}
	f := r.Findings[0]
	if got := fmt.Sprint(f.Kind, " ", f.Cause, " ", f.Ranks, f.Blocked.Ranks); got != want || len(f.Evidence) == 0 || len(f.Moments) == 0 {
		t.Fatalf("got %s, want %s with evidence and a moment:\n%s", got, want, r.printed)
	}
	return f
}

func (r hangReport) hasNote(code string) bool {
	return slices.ContainsFunc(r.Notes, func(n struct{ Code string }) bool { return n.Code == code })
}

func stuckJob(t *testing.T, options parallel.Options) *parallel.Job {
	t.Helper()
	testbed.RequireRoot(t)
	job := parallel.Start(t, options)
	must(t, job.Go())
	must(t, job.Stuck())
	return job
}

// wantCountsOfTheLog compares each rank's counts with those that it logged. A release without
// sequence numbers has only their sum.
func (r hangReport) wantCountsOfTheLog(t *testing.T, job *parallel.Job, typed bool) {
	t.Helper()
	for rank := range job.RankPIDs {
		logged, err := job.Issued(rank)
		must(t, err)
		var got, want []string
		for _, counts := range logged {
			if counts["AllReduce"] == 0 {
				continue // a communicator of one rank is not made
			}
			if typed {
				want = append(want, fmt.Sprint(counts["AllReduce"], counts["AllGather"]))
			} else {
				want = append(want, fmt.Sprint(counts["AllReduce"]+counts["AllGather"]))
			}
		}
		for _, c := range r.Communicators {
			for _, p := range c.Progress {
				if slices.Contains(p.Ranks, rank) && p.Total != nil {
					got = append(got, fmt.Sprint(*p.Total))
				} else if slices.Contains(p.Ranks, rank) {
					got = append(got, fmt.Sprint(p.Issued["AllReduce"], p.Issued["AllGather"]))
				}
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("rank %d issued %q, and logged %q:\n%s", rank, got, want, r.printed)
		}
	}
}
