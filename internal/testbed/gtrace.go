package testbed

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// tracerTimeout bounds each wait for gtrace. It is far above what any takes.
const tracerTimeout = 2 * time.Minute

// GCTrace has Go's runtime log its collections. It writes each line in pieces, so one of gtrace's own can begin in the middle.
const GCTrace = "GODEBUG=gctrace=1"

// BuildGtrace builds the binary into a folder, as make does, and returns its path. Tests that run under
// the race detector get a binary that does too, and must end with CheckRaces.
func BuildGtrace(dir string) (string, error) {
	binary := filepath.Join(dir, "gtrace")
	build := exec.Command("make", "--no-print-directory", "build", "BINARY="+binary)
	if Race {
		if err := logRaces(dir); err != nil {
			return "", err
		}
		// The detector needs cgo. With the tests' own flags, the packages are not compiled a second time.
		build = exec.Command("go", "build", "-race", "-o", binary, "./cmd/gtrace")
	}
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build gtrace: %w\n%s", err, out)
	}
	return binary, nil
}

// A Tracer is a running gtrace, or any tracer that says on standard error when it is ready.
type Tracer struct {
	*exec.Cmd
	stdout bytes.Buffer
	mutex  sync.Mutex
	stderr strings.Builder
	ready  chan struct{}
	ended  chan struct{}
}

// StartTracer starts a command, and waits for a line that starts with "Tracing". Standard output is
// kept unless the command has its own. The caller must Stop, Wait for or Kill the Tracer.
func StartTracer(command *exec.Cmd) (*Tracer, error) {
	t := &Tracer{Cmd: command, ready: make(chan struct{}), ended: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = &t.stdout
	}
	stderr, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, err
	}
	go t.follow(bufio.NewScanner(stderr))
	select {
	case <-t.ready:
		return t, nil
	case <-t.ended:
		if strings.Contains("\n"+t.Stderr(), "\nTracing") {
			return t, nil
		}
	case <-time.After(tracerTimeout):
		t.Kill()
	}
	return nil, fmt.Errorf("%s did not start to trace:\n%s", command, t.Stderr())
}

func (t *Tracer) follow(lines *bufio.Scanner) {
	ready := sync.OnceFunc(func() { close(t.ready) })
	announces := strings.HasPrefix
	if slices.Contains(t.Env, GCTrace) {
		announces = strings.Contains
	}
	for lines.Scan() {
		t.mutex.Lock()
		t.stderr.WriteString(lines.Text() + "\n")
		t.mutex.Unlock()
		if announces(lines.Text(), "Tracing") {
			ready()
		}
	}
	_ = t.Cmd.Wait() // Wait reports the status
	close(t.ended)
}

// Stop sends the signal of Ctrl-C, and then waits.
func (t *Tracer) Stop() error {
	if err := t.Process.Signal(syscall.SIGINT); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return t.Wait()
}

// Wait waits for the tracer to end, and fails unless its status is 0.
func (t *Tracer) Wait() error {
	select {
	case <-t.ended:
	case <-time.After(tracerTimeout):
		t.Kill()
	}
	if !t.ProcessState.Success() {
		return fmt.Errorf("%s: %s:\n%s", t.Cmd, t.ProcessState, t.Stderr())
	}
	return nil
}

// Kill ends the tracer at once.
func (t *Tracer) Kill() {
	_ = t.Process.Kill() // it may have ended
	<-t.ended
}

// Stdout returns what a tracer that has ended has printed.
func (t *Tracer) Stdout() string { return t.stdout.String() }

// Stderr returns what the tracer has logged so far.
func (t *Tracer) Stderr() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.stderr.String()
}
