package testbed

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Process is a child that is driven by lines of text. It exits when its standard input closes, and
// so cannot outlive this process.
type Process struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	exited chan struct{}
	status error // set before exited is closed

	mu      sync.Mutex
	lines   []string      // standard output and standard error
	printed chan struct{} // closed and replaced at each new line
}

// StartProcess starts a command in a process group of its own. The caller must Kill it.
func StartProcess(command, env []string) (*Process, error) {
	p := &Process{
		cmd:     exec.Command(command[0], command[1:]...),
		exited:  make(chan struct{}),
		printed: make(chan struct{}),
	}
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer outputEnd.Close()
	p.cmd.Env = env
	p.cmd.Stdout, p.cmd.Stderr = outputEnd, outputEnd
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if p.input, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		output.Close()
		return nil, err
	}
	go p.collect(output)
	return p, nil
}

// collect reads until the child and all of its own children have gone.
func (p *Process) collect(output *os.File) {
	defer output.Close()
	for reader := bufio.NewReader(output); ; {
		line, err := reader.ReadString('\n')
		if line != "" {
			p.mu.Lock()
			p.lines = append(p.lines, strings.TrimSuffix(line, "\n"))
			close(p.printed)
			p.printed = make(chan struct{})
			p.mu.Unlock()
		}
		if err != nil {
			break
		}
	}
	p.status = p.cmd.Wait()
	close(p.exited)
}

// PID returns the child's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns the lines printed so far, and a channel that is closed at the next one.
func (p *Process) Output() (lines []string, more <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.lines), p.printed
}

// Send writes a line to the child's standard input.
func (p *Process) Send(line string) error {
	if _, err := fmt.Fprintln(p.input, line); err != nil {
		return p.failure(fmt.Errorf("send %q: %w", line, err))
	}
	return nil
}

// Await returns once the lines printed so far satisfy seen.
func (p *Process) Await(what string, timeout time.Duration, seen func(lines []string) bool) error {
	deadline := time.After(timeout)
	for {
		lines, more := p.Output()
		if seen(lines) {
			return nil
		}
		select {
		case <-more:
		case <-deadline:
			return p.failure(fmt.Errorf("no %s within %v", what, timeout))
		case <-p.exited:
			if lines, _ := p.Output(); seen(lines) {
				return nil
			}
			return p.failure(fmt.Errorf("the job ended before %s (%v)", what, p.cmd.ProcessState))
		}
	}
}

// AwaitExit waits for the child to end, and fails unless its status is 0.
func (p *Process) AwaitExit(timeout time.Duration) error {
	select {
	case <-p.exited:
		if p.status != nil {
			return p.failure(fmt.Errorf("the job failed: %w", p.status))
		}
		return nil
	case <-time.After(timeout):
		return p.failure(fmt.Errorf("the job did not end within %v", timeout))
	}
}

// Kill ends the child's whole process group.
func (p *Process) Kill() error {
	select {
	case <-p.exited:
		return nil
	default:
	}
	p.input.Close() // reaches a job that its prefix moved to another group or user
	err := syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	select {
	case <-p.exited:
		return nil
	case <-time.After(10 * time.Second):
		return errors.Join(errors.New("the job survived being killed"), err)
	}
}

func (p *Process) failure(cause error) error {
	const shown = 40
	lines, _ := p.Output()
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" })
	return fmt.Errorf("%w; its last output:\n%s", cause, strings.Join(lines[max(0, len(lines)-shown):], "\n"))
}
