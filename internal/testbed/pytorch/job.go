package pytorch

import (
	"errors"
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

// A Job is torchrun and its ranks. A test takes it through Ready, Go, Done and Quit. Errors end with
// the job's last output. A Job is for one goroutine at a time.
type Job struct {
	Options  Options // with the defaults filled in
	Dir      string  // holds the logs; the ranks find it in SIM_DIR
	PID      int     // torchrun's
	RankPIDs []int   // by rank; set by Ready

	launcher     *testbed.Process
	goNs, quitNs int64
}

// Start starts a job that ends with the test, and waits until it is Ready. The install is large, so
// it skips the test unless GTRACE_TEST_PYTORCH is set.
func Start(t testing.TB, options Options) *Job {
	t.Helper()
	if os.Getenv("GTRACE_TEST_PYTORCH") == "" {
		t.Skip("it needs PyTorch; run make test-pytorch")
	}
	return testbed.StartWith(t, Launch, options)
}

// Launch starts a job and returns at once. The caller must Close it.
func Launch(options Options) (*Job, error) {
	prefix, err := Install()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gtrace-pytorch-")
	if err != nil {
		return nil, err
	}
	job := &Job{Options: options.withDefaults(), Dir: dir, goNs: math.MaxInt64, quitNs: math.MaxInt64}
	env, err := job.Options.environment(prefix, dir)
	if err == nil {
		job.launcher, err = testbed.StartProcess(job.Options.command(prefix, dir), env)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	job.PID = job.launcher.PID()
	return job, nil
}

// Ready waits until every rank has reached the gate, with its GPU idle.
func (j *Job) Ready() (err error) {
	j.RankPIDs, err = j.awaitAll("ready")
	return err
}

// Go opens the gate.
func (j *Job) Go() error {
	j.goNs = time.Now().UnixNano()
	return j.tell("go")
}

// Done waits until every rank has left the traced part, with its GPU idle.
func (j *Job) Done() error {
	_, err := j.awaitAll("done")
	return err
}

// Run is Go and then Done.
func (j *Job) Run() error {
	if err := j.Go(); err != nil {
		return err
	}
	return j.Done()
}

// Quit lets the ranks go on, and waits for torchrun to exit with status 0.
func (j *Job) Quit() error {
	j.quitNs = time.Now().UnixNano()
	if err := j.tell("quit"); err != nil {
		return err
	}
	return j.launcher.AwaitExit(j.Options.Timeout)
}

// Kill ends the job at once. Its logs stay readable.
func (j *Job) Kill() error { return j.launcher.Kill() }

// Close kills the job and removes its logs.
func (j *Job) Close() error { return errors.Join(j.Kill(), os.RemoveAll(j.Dir)) }

// Output returns what the job has printed so far, on either stream.
func (j *Job) Output() string {
	lines, _ := j.launcher.Output()
	return strings.Join(lines, "\n")
}

// TruthAfterGate returns a rank's kernels, copies and matrix products between Go and Quit. The
// products are its only Calls.
func (j *Job) TruthAfterGate(rank int) (testbed.Truth, error) {
	truth, err := testbed.ReadTruth(j.Dir, rank)
	return truth.Between(j.goNs, j.quitNs), err
}

func (j *Job) tell(word string) error { return os.WriteFile(filepath.Join(j.Dir, word), nil, 0o644) }

func (j *Job) awaitAll(word string) (pids []int, err error) {
	pids = make([]int, j.Options.Ranks)
	err = j.launcher.Await(fmt.Sprintf("%q from every rank", word), j.Options.Timeout, func(lines []string) bool {
		for _, line := range lines {
			var rank, pid int
			if _, err := fmt.Sscanf(line, "gate: "+word+" %d %d", &rank, &pid); err == nil {
				pids[rank] = pid
			}
		}
		return !slices.Contains(pids, 0)
	})
	return pids, err
}
