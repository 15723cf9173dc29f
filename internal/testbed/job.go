package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A Job is a launcher and its ranks. A test takes it through Ready, Go, Done and Quit. No thread
// makes a CUDA, NCCL or NVTX call between Ready and Go, or between Done and Quit. Errors end with the
// job's last output. A Job is for one goroutine at a time.
type Job struct {
	Options  Options // with the defaults filled in
	Dir      string  // holds the logs
	PID      int     // the launcher's, as this process sees it; set by Ready
	RankPIDs []int   // likewise, by rank

	program          string
	launcher         *Process
	goTime, quitTime time.Time
}

// Start starts a job that ends with the test, and waits until it is Ready.
func Start(t testing.TB, options Options) *Job {
	t.Helper()
	return StartWith(t, Launch, options)
}

// A Gated job waits for its test once it has warmed up.
type Gated interface {
	Ready() error
	Close() error
}

// StartWith is Start for a job of any kind.
func StartWith[O any, J Gated](t testing.TB, launch func(O) (J, error), options O) J {
	t.Helper()
	job, err := launch(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := job.Close(); err != nil {
			t.Error(err)
		}
	})
	if err := job.Ready(); err != nil {
		t.Fatal(err)
	}
	return job
}

// Launch starts a job and returns at once. The caller must Close it.
func Launch(options Options) (*Job, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	simulator, err := Simulator()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gtrace-job-")
	if err != nil {
		return nil, err
	}
	job := &Job{Options: options, Dir: dir, program: filepath.Join(simulator, "train")}
	if err := job.launch(simulator); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return job, nil
}

// WriteSettings writes each rank's variables to rankN.env in dir, for a job that another launcher starts.
func WriteSettings(options Options, dir string) error {
	options, err := options.withDefaults()
	if err != nil {
		return err
	}
	simulator, err := Simulator()
	if err != nil {
		return err
	}
	return options.writeSettings(dir, simulator)
}

func (o Options) writeSettings(dir, simulator string) error {
	for rank := range o.Ranks {
		env, err := o.rankSettings(rank, dir, simulator)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, fmt.Sprintf("rank%d.env", rank))
		if err := os.WriteFile(path, []byte(strings.Join(env, "\n")+"\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) launch(simulator string) (err error) {
	if err := j.Options.writeSettings(j.Dir, simulator); err != nil {
		return err
	}
	command := slices.Concat(j.Options.Prefix, []string{j.program, j.Dir, strconv.Itoa(j.Options.Ranks)})
	env := inheritedSettings()
	env.flag("JOB_OUTLIVE_RANKS", j.Options.OutliveRanks)
	j.launcher, err = StartProcess(command, env)
	return err
}

// Ready waits until every rank has warmed up, and then sets PID and RankPIDs. A job with no gate may
// have ended by then, which leaves them 0.
func (j *Job) Ready() error {
	if err := j.awaitAll("ready"); err != nil {
		return err
	}
	var err error
	j.PID, j.RankPIDs, err = j.find()
	return err
}

// Go opens the gate.
func (j *Job) Go() error {
	j.goTime = time.Now()
	return j.launcher.Send("go")
}

// Stop makes the ranks end their steps early, all after the same one.
func (j *Job) Stop() error { return j.launcher.Send("stop") }

// Done waits until every rank has run its steps.
func (j *Job) Done() error { return j.awaitAll("done") }

// Run is Go and then Done.
func (j *Job) Run() error {
	if err := j.Go(); err != nil {
		return err
	}
	return j.Done()
}

// Quit lets ranks that are Done destroy their communicators, and waits for the job to exit with
// status 0. With no gate it only waits.
func (j *Job) Quit() error {
	if !j.Options.NoGate {
		j.quitTime = time.Now()
		if err := j.launcher.Send("quit"); err != nil {
			return err
		}
	}
	return j.launcher.AwaitExit(j.Options.Timeout)
}

// Kill ends the job at once. Its logs stay readable.
func (j *Job) Kill() error { return j.launcher.Kill() }

// Close kills the job and removes its logs.
func (j *Job) Close() error { return errors.Join(j.Kill(), os.RemoveAll(j.Dir)) }

// Output returns what the job and its Prefix have printed so far, on either stream.
func (j *Job) Output() string {
	lines, _ := j.launcher.Output()
	return strings.Join(lines, "\n")
}

func (j *Job) awaitAll(word string) error {
	return j.launcher.Await(fmt.Sprintf("%q from every rank", word), j.Options.Timeout, func(lines []string) bool {
		for rank := range j.Options.Ranks {
			said := fmt.Sprint(word, " ", rank)
			// A prefix may have left a line unfinished.
			if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, said) }) {
				return false
			}
		}
		return true
	})
}

// find goes by command lines, since a job in a pid namespace does not know the pids that we see.
func (j *Job) find() (launcher int, rankPIDs []int, err error) {
	entries, err := os.ReadDir("/proc")
	rankPIDs = make([]int, j.Options.Ranks)
	script := j.Options.Interpreter + "\x00" + j.Options.Script
	for _, entry := range entries {
		pid, notProcess := strconv.Atoi(entry.Name())
		if notProcess != nil {
			continue
		}
		commandLine, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline")) // it may have exited
		arguments, ours := strings.CutPrefix(string(commandLine), j.program+"\x00"+j.Dir+"\x00")
		if !ours {
			arguments, ours = strings.CutPrefix(string(commandLine), script+"\x00"+j.Dir+"\x00")
		}
		if !ours {
			continue
		}
		var rank int
		if _, notRank := fmt.Sscanf(arguments, "rank\x00%d", &rank); notRank != nil {
			launcher = pid
		} else {
			rankPIDs[rank] = pid
		}
	}
	return launcher, rankPIDs, err
}
