//go:build linux

package rocm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A Job is one process on the emulator. A test takes it through Ready, Go, Done and Quit. It makes no
// call between Ready and Go, or between Done and Quit. Errors end with the job's last output. A Job is
// for one goroutine at a time.
type Job struct {
	Options Options // with the defaults filled in
	Dir     string  // holds the log
	PID     int     // as this process sees it; set by Ready

	process          *testbed.Process
	goTime, quitTime BootTime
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
	dir, err := os.MkdirTemp("", "gtrace-rocm-")
	if err != nil {
		return nil, err
	}
	job := &Job{Options: options, Dir: dir}
	command, err := options.CommandLine(dir)
	if err == nil {
		job.process, err = testbed.StartProcess(command, inheritedSettings())
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return job, nil
}

// CommandLine returns the command that Launch would run, with its log in dir, for ReadTruth. The job
// passes its gates on the lines "go" and "quit".
func (o Options) CommandLine(dir string) ([]string, error) {
	o, err := o.withDefaults()
	if err != nil {
		return nil, err
	}
	settings, err := o.settings(dir)
	return slices.Concat(o.Prefix, []string{"env"}, settings, o.Command), err
}

// inheritedSettings is this process's environment, without what would change a job's behaviour.
func inheritedSettings() []string {
	prefixes := []string{"HSA_", "HIP_", "ROCR_", "ROC_", "ROCP", "GPU_", "AMD_", "CUDA_", "KFD_", "JOB_", "RANK=",
		"SLURM_PROCID=", "OMPI_COMM_WORLD_RANK="}
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(setting, prefix) })
	})
}

// Ready waits until the job has warmed up, and then sets PID.
func (j *Job) Ready() (err error) {
	if err := j.Await("ready"); err != nil {
		return err
	}
	j.PID, err = j.findBelow(j.process.PID())
	return err
}

// findBelow finds the job among a Prefix's descendants. In a pid namespace it cannot tell its own pid.
func (j *Job) findBelow(pid int) (int, error) {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // it may have exited
	if slices.Contains(strings.Split(string(environment), "\x00"), "JOB_DIR="+j.Dir) {
		return pid, nil
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(field)
			if found, err := j.findBelow(child); err == nil {
				return found, nil
			}
		}
	}
	return 0, fmt.Errorf("the job is not process %d or below it", pid)
}

// Go opens the gate.
func (j *Job) Go() error {
	j.goTime = Now()
	return j.Send("go")
}

// Stop makes the job end its steps early.
func (j *Job) Stop() error { return j.Send("stop") }

// Done waits until the job has run its steps, and its SMI lines are ready to be read.
func (j *Job) Done() error {
	if err := j.Await("done"); err != nil || j.Options.Machine == nil {
		return err
	}
	return j.Options.Machine.catchUp()
}

// Run is Go and then Done.
func (j *Job) Run() error {
	if err := j.Go(); err != nil {
		return err
	}
	return j.Done()
}

// Quit lets a job that is Done exit, and fails unless its status is 0.
func (j *Job) Quit() error {
	j.quitTime = Now()
	if err := j.Send("quit"); err != nil {
		return err
	}
	return j.process.AwaitExit(j.Options.Timeout)
}

// Send gives the job a line, for a Command with gates of its own.
func (j *Job) Send(line string) error { return j.process.Send(line) }

// Await waits until the job has printed a line, now or earlier.
func (j *Job) Await(line string) error {
	return j.process.Await(strconv.Quote(line), j.Options.Timeout, func(lines []string) bool { return slices.Contains(lines, line) })
}

// Kill ends the job at once. Its log stays readable.
func (j *Job) Kill() error { return j.process.Kill() }

// Close kills the job and removes its log.
func (j *Job) Close() error { return errors.Join(j.Kill(), os.RemoveAll(j.Dir)) }

// Output returns what the job has printed so far, on either stream.
func (j *Job) Output() string {
	lines, _ := j.process.Output()
	return strings.Join(lines, "\n")
}
