package python

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

const timeout = time.Minute

// A Job is a script that waits for commands in gate.serve. Its methods fail the test on an error.
type Job struct {
	*testbed.Process
	// Calls returns the calls that the job and its children have begun so far.
	Calls func() []Call

	t testing.TB
	// begun is how many lines the job had printed before its last command.
	begun int
}

// Command returns the command line and the environment that run a script of testdata/python, or one at
// an absolute path. The modules there can be imported.
func (b Build) Command(script string, arguments ...string) (command, env []string) {
	if !filepath.IsAbs(script) {
		script = testbed.Testdata("python", script)
	}
	// -B keeps compiled files out of the checkout.
	command = slices.Concat([]string{b.Program, "-B", "-s", "-W", "ignore", script}, arguments)
	return command, append([]string{"PYTHONPATH=" + testbed.Testdata("python"), "PYTHONUTF8=1"}, b.Env...)
}

// Prepare returns a command line that runs a script on the simulated driver, and a function that
// returns the calls that it and its children have begun so far.
func Prepare(t testing.TB, build Build, script string, arguments ...string) (command []string, calls func() []Call) {
	t.Helper()
	simulator, err := testbed.Simulator()
	if err != nil {
		t.Fatal(err)
	}
	truth := filepath.Join(t.TempDir(), "truth.jsonl")
	command, env := build.Command(script, arguments...)
	command = slices.Concat([]string{"/usr/bin/env", "-i", "LD_LIBRARY_PATH=" + simulator, "JOB_TRUTH=" + truth}, env, command)
	return command, func() []Call {
		t.Helper()
		calls, err := readCalls(truth)
		if err != nil {
			t.Fatal(err)
		}
		return calls
	}
}

// Start runs a script on the simulated driver until the test ends, and waits until it is ready.
func Start(t testing.TB, build Build, script string, arguments ...string) *Job {
	t.Helper()
	command, calls := Prepare(t, build, script, arguments...)
	process, err := testbed.StartProcess(command, nil)
	job := &Job{Process: process, Calls: calls, t: t}
	job.check(err)
	t.Cleanup(func() { job.check(job.Kill()) })
	job.await("ready")
	return job
}

func (j *Job) check(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *Job) await(line string) []string {
	j.t.Helper()
	j.check(j.Await(line, timeout, func(lines []string) bool { return slices.Contains(lines[j.begun:], line) }))
	lines, _ := j.Output()
	lines = lines[j.begun:]
	return lines[:slices.Index(lines, line)]
}

// Run calls one of the script's functions, as in "recurse 30", and returns the lines that it printed.
func (j *Job) Run(command string) []string {
	j.t.Helper()
	j.Begin(command)
	return j.Finish()
}

// Begin is the first half of Run. It returns at once.
func (j *Job) Begin(command string) {
	j.t.Helper()
	lines, _ := j.Output()
	j.begun = len(lines)
	j.check(j.Send(command))
}

// Finish is the second half of Run.
func (j *Job) Finish() []string {
	j.t.Helper()
	return j.await("done")
}

// Release ends a gpu.hold, and waits for the command to finish.
func (j *Job) Release() {
	j.t.Helper()
	j.check(j.Send(""))
	j.Finish()
}

// A Call is one of the job's calls into the driver.
type Call struct {
	Kind     string // "kernel", "copy" or "wait"
	PID, TID int
	// Stack is the interpreter's own, innermost first, as "function (file:line)".
	Stack []string
}

func readCalls(path string) (calls []Call, err error) {
	log, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var call Call
		if err := json.Unmarshal(line, &call); err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}
