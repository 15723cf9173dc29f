//go:build linux

package parallel

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A Job is driven like any of the test bed's, and has the same pids and truth log.
type Job struct {
	*testbed.Job
	Options Options // with the defaults filled in
}

// Start starts a job that ends with the test, and waits until it is Ready.
func Start(t testing.TB, options Options) *Job {
	t.Helper()
	return testbed.StartWith(t, Launch, options)
}

// Launch starts a job and returns at once. The caller must Close it.
func Launch(options Options) (*Job, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	launched, err := options.forLauncher()
	if err != nil {
		return nil, err
	}
	job, err := testbed.Launch(launched)
	if err != nil {
		return nil, err
	}
	options.NCCL, options.Timeout = job.Options.NCCL, job.Options.Timeout
	return &Job{job, options}, nil
}

// Stuck waits, after Go, until the fault has struck, every other rank is in a wait for its GPU, and
// neither a host nor a GPU has done anything for a while.
func (j *Job) Stuck() error {
	const poll, quietPolls = 100 * time.Millisecond, 4
	last, quiet := 0, 0
	for deadline := time.Now().Add(j.Options.Timeout); time.Now().Before(deadline); time.Sleep(poll) {
		progress, blocked, err := j.progress()
		if err != nil {
			return err
		}
		if quiet++; progress != last || !blocked {
			last, quiet = progress, 0
		}
		if quiet == quietPolls {
			return nil
		}
	}
	return fmt.Errorf("the job was not stuck within %v; its output:\n%s", j.Options.Timeout, j.Output())
}

// progress counts what all ranks have done.
func (j *Job) progress() (done int, blocked bool, err error) {
	fault := j.Options.Fault
	if !strings.Contains(j.Output(), fmt.Sprint("struck ", fault.Rank)) {
		return 0, false, nil
	}
	blocked = true
	for rank := range j.Options.Ranks {
		truth, err := j.Truth(rank)
		if err != nil {
			return 0, false, err
		}
		done += len(truth.Calls) + len(truth.Device)
		absent := rank == fault.Rank && (fault.Kind == NeverArrives || fault.Kind == Dies)
		blocked = blocked && (absent || slices.ContainsFunc(truth.Calls, func(call testbed.Call) bool {
			return call.After == 0 && call.Step >= fault.Step && (call.Kind == testbed.KindWait || call.Kind == testbed.KindCopy)
		}))
	}
	return done, blocked, nil
}

// Issued returns a rank's own count of the collectives that it has issued, the warm-up's included, by
// communicator ("tp" or "dp") and then by operation, such as "AllReduce".
func (j *Job) Issued(rank int) (map[string]map[string]int, error) {
	truth, err := j.Truth(rank)
	issued := map[string]map[string]int{"tp": {}, "dp": {}}
	for _, call := range truth.Of(testbed.KindCollective) {
		issued[strings.TrimRight(call.Comm, "0123456789")][call.Name]++
	}
	return issued, err
}

// Members returns the world ranks in a rank's communicator "tp" or "dp", in its order.
func (j *Job) Members(comm string, rank int) (members []int) {
	tp := j.Options.TP
	for peer := range j.Options.Ranks {
		if comm == "tp" && peer/tp == rank/tp || comm == "dp" && peer%tp == rank%tp {
			members = append(members, peer)
		}
	}
	return members
}
