//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

const eventsPerKill = 500_000

var (
	watching = []string{"watch", "--listen", "none", "--dumps", dumpsName, "--keep", "2"}
	tracing  = []string{"-o", "trace.gtrace"}
)

// A kill is the end of one more gtrace on the same jobs.
type kill struct {
	name      string
	arguments []string
	// moment returns when the time has come, for a gtrace that is tracing. If it is nil, the kill is not to wait for that.
	moment func(random *rand.Rand, victim *testbed.Tracer) error
}

var kills = []kill{
	{"while it starts or attaches", watching, nil},
	{"while it watches", watching, anyMoment},
	{"while it writes a capture", tracing, anyMoment},
	{"once a dump is asked for", watching, func(random *rand.Rand, victim *testbed.Tracer) error {
		return errors.Join(victim.Process.Signal(syscall.SIGUSR1), anyMoment(random, victim))
	}},
	{"as a dump reaches the disk", watching, dumpAppears},
}

func anyMoment(random *rand.Rand, _ *testbed.Tracer) error {
	pause(random, 1500*time.Millisecond)
	return nil
}

// dumpAppears polls fast, since a dump is written within milliseconds.
func dumpAppears(_ *rand.Rand, victim *testbed.Tracer) error {
	if err := victim.Process.Signal(syscall.SIGUSR1); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if entries, _ := os.ReadDir(filepath.Join(victim.Dir, dumpsName)); len(entries) > 0 {
			return nil
		}
	}
	return errors.New("no dump came")
}

func (s *soak) kill(random *rand.Rand, k kill) error {
	dir := filepath.Join(s.dir, "killed")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	command := gtraceIn(dir, s.gtrace, k.arguments...)
	var log string
	var err error
	if k.moment == nil {
		log, err = s.killEarly(random, command)
	} else {
		log, err = s.killTracing(random, command, k)
	}
	if err == nil && command.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		err = fmt.Errorf("it ended by itself: %s", command.ProcessState)
	}
	if err != nil {
		return fmt.Errorf("a gtrace that was to be killed %s: %w\n%s", k.name, err, log)
	}
	s.tally.add("gtraces killed "+k.name, 1)
	return s.openAll(dir)
}

func (s *soak) killEarly(random *rand.Rand, command *exec.Cmd) (string, error) {
	var log bytes.Buffer
	command.Stderr = &log
	if err := command.Start(); err != nil {
		return "", err
	}
	pause(random, s.timeToAttach)
	s.objects.note(command.Process.Pid)
	_, _ = command.Process.Kill(), command.Wait() // the caller looks at its status
	return log.String(), nil
}

func (s *soak) killTracing(random *rand.Rand, command *exec.Cmd, k kill) (string, error) {
	began := time.Now()
	victim, err := testbed.StartTracer(command)
	if err != nil {
		return "", err
	}
	s.timeToAttach = time.Since(began)
	s.objects.note(victim.Process.Pid)
	err = k.moment(random, victim)
	victim.Kill()
	return victim.Stderr(), err
}

// openAll has gtrace report on each capture and dump below a folder, and then empties it.
func (s *soak) openAll(dir string) error {
	captures, _ := filepath.Glob(filepath.Join(dir, "*.gtrace")) // the patterns are sound
	dumps, _ := filepath.Glob(filepath.Join(dir, dumpsName, "*"))
	for _, path := range append(captures, dumps...) {
		isDump := !strings.HasSuffix(path, ".gtrace")
		if strings.HasPrefix(filepath.Base(path), ".") {
			s.tally.add("hidden drafts of dumps, which need not open", 1)
		} else if err := s.open(path, isDump); err != nil {
			return err
		} else if isDump {
			s.tally.add("dumps that opened", 1)
		} else {
			s.tally.add("captures that opened", 1)
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// open lets a capture warn that it was cut short. A dump is whole or absent.
func (s *soak) open(path string, isDump bool) error {
	var warnings bytes.Buffer
	report := exec.Command(s.gtrace, "report", path)
	report.Stderr = &warnings
	if err := report.Run(); err != nil || isDump && warnings.Len() > 0 {
		return fmt.Errorf("%s: %s\n%s", report, report.ProcessState, &warnings)
	}
	return nil
}
