//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/cluster"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
)

// The lines are those of docs/clusters.md. The job's communicators have two ranks each, so its world
// ranks can only come from the launcher.
func TestOneLineCapturesAWholeJob(t *testing.T) {
	t.Parallel()
	site := cluster.Start(t, filepath.Dir(gtrace))
	manual, err := os.ReadFile(filepath.Join(testbed.Root(), "docs", "clusters.md"))
	must(t, err)
	documented := func(t *testing.T, line string) string {
		if !strings.Contains(string(manual), "    "+line+"\n") {
			t.Errorf("docs/clusters.md lacks the line: %s", line)
		}
		return strings.Replace(line, "-d 10", "-d 1", 1)
	}
	for _, launcher := range []struct{ name, start, perNode, end string }{
		{"srun", "srun --nodes 2 --ntasks 4",
			`srun --jobid "$JOB" --overlap --nodes 2 --ntasks-per-node 1 sudo gtrace --all -d 10 -o job/%h.gtrace`, `scancel --signal KILL "$JOB"`},
		{"mpirun", "mpirun --host node0:2,node1:2",
			`mpirun --host node0,node1 sudo gtrace --all -d 10 -o job/%h.gtrace`, `kill "$LAUNCHER"`},
	} {
		t.Run(launcher.name+" with a gtrace for each rank", func(t *testing.T) {
			dir := prepareManagedJob(t, 10, parallel.Fault{})
			output := site.Shell(t, dir, documented(t, launcher.start+" sudo -E gtrace -o job/%h.gtrace -- ./train"))
			wantAllRanks(t, dir, output, "node0.1.gtrace", "node0.gtrace", "node1.1.gtrace", "node1.gtrace")
		})
		t.Run(launcher.name+" on a running job", func(t *testing.T) {
			dir := prepareManagedJob(t, testbed.UntilStopped, parallel.Fault{})
			output := site.Shell(t, dir, besideJob(launcher.start, "ready", 4, documented(t, launcher.perNode), launcher.end))
			wantAllRanks(t, dir, output, "node0.gtrace", "node1.gtrace")
		})
	}
	t.Run("srun on a stuck job", func(t *testing.T) {
		dir := prepareManagedJob(t, testbed.UntilStopped, parallel.Fault{Kind: parallel.NeverArrives, Rank: 2})
		line := documented(t, `srun --jobid "$JOB" --overlap --nodes 2 --ntasks-per-node 1 sudo gtrace hang --all -d 10 -o job/%h.gtrace`)
		output := site.Shell(t, dir, besideJob("srun --nodes 2 --ntasks 4", "struck", 1, "sleep 1; "+line, `scancel --signal KILL "$JOB"`))
		var report struct {
			Findings []struct {
				Cause   string
				Ranks   []int
				Blocked struct{ Ranks []int }
			}
		}
		reported := run(t, exec.Command(gtrace, "report", "--json", filepath.Join(dir, "job")))
		if err := json.Unmarshal([]byte(reported.stdout), &report); err != nil || fmt.Sprint(report.Findings) != "[{never_arrived [2] {[0 1 3]}}]" {
			t.Errorf("%v: %s\n%s", err, reported, output)
		}
	})
}

// besideJob returns a script that starts a job, runs a line once so many ranks have said a word, and ends the job.
func besideJob(start, word string, ranks int, line, end string) string {
	return fmt.Sprintf(`%s ./train >log 2>&1 & LAUNCHER=$!
		until [ "$(grep -cs ^%s log)" = %d ]; do kill -0 "$LAUNCHER" || { cat log; exit 1; }; sleep 0.1; done
		JOB=$(squeue --noheader --states running --format %%i)
		%s
		status=$?
		%s && wait && exit $status`, start, word, ranks, line, end)
}

// prepareManagedJob returns a folder with the program train and an empty folder job.
func prepareManagedJob(t *testing.T, steps int, fault parallel.Fault) string {
	t.Helper()
	dir := t.TempDir()
	command, err := parallel.Prepare(parallel.Options{Options: testbed.Options{Steps: steps, RanksPerNode: 2}, Fault: fault}, dir)
	must(t, err)
	script := fmt.Sprintf("#!/bin/sh\nexec '%s'\n", strings.Join(command, "' '"))
	must(t, os.WriteFile(filepath.Join(dir, "train"), []byte(script), 0o755))
	must(t, os.Mkdir(filepath.Join(dir, "job"), 0o755))
	return dir
}

func wantAllRanks(t *testing.T, dir, output string, captures ...string) {
	t.Helper()
	folder := filepath.Join(dir, "job")
	entries, err := os.ReadDir(folder)
	must(t, err)
	if !slices.EqualFunc(entries, captures, func(entry os.DirEntry, name string) bool { return entry.Name() == name }) {
		t.Fatalf("the folder has %v, want %v\n%s", entries, captures, output)
	}
	var report struct {
		Ranks []struct {
			WorldRank  *int `json:"world_rank"`
			Host       string
			PID, Calls int
		}
	}
	reported := run(t, exec.Command(gtrace, "report", "--json", folder))
	if err := json.Unmarshal([]byte(reported.stdout), &report); err != nil || reported.status != 0 {
		t.Fatal(err, reported)
	}
	var got, want []string
	for _, rank := range report.Ranks {
		if rank.WorldRank != nil && rank.Calls > 0 {
			got = append(got, fmt.Sprintf("rank %d is pid %d on %s", *rank.WorldRank, rank.PID, rank.Host))
		}
	}
	for rank := range 4 {
		host, pid, err := parallel.Place(dir, rank)
		must(t, err)
		want = append(want, fmt.Sprintf("rank %d is pid %d on %s", rank, pid, host))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q\n%s", got, want, output)
	}
}
