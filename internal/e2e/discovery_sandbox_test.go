//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A sandbox is a pid and a mount namespace with its own /proc. All in it ends with the test.
type sandbox struct {
	t    *testing.T
	init int
}

func newSandbox(t *testing.T) sandbox {
	t.Helper()
	testbed.RequireRoot(t)
	command := exec.Command("sh", "-ec", "mount -t proc proc /proc; echo mounted; exec cat")
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	must(t, err)
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() {
		input.Close()
		must(t, command.Wait())
	})
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return sandbox{t, command.Process.Pid}
}

// command runs a program in the sandbox, as the only child of the command's own process.
func (s sandbox) command(arguments ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--pid", "--mount", "--target", strconv.Itoa(s.init), "--"}, arguments...)...)
}

// path leads from outside to a file in the sandbox.
func (s sandbox) path(inside string) string { return fmt.Sprintf("/proc/%d/root%s", s.init, inside) }

// A sandboxedTrace is a gtrace in a sandbox.
type sandboxedTrace struct {
	*trace
	pid int
}

func (s sandbox) startTrace(dir string, arguments ...string) sandboxedTrace {
	s.t.Helper()
	command := s.command(gtrace, "-o", filepath.Join(dir, captureFile), "-o", filepath.Join(dir, eventsFile))
	command.Args = append(command.Args, arguments...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	tr := startTraceWith(s.t, command)
	s.t.Cleanup(func() { _ = syscall.Kill(-tr.Process.Pid, syscall.SIGKILL) }) // it may have ended
	tr.dir = s.path(dir)
	return sandboxedTrace{tr, lastDescendant(s.t, tr.Process.Pid)}
}

// stop signals gtrace itself, since nsenter passes on no signal.
func (tr sandboxedTrace) stop() events {
	tr.t.Helper()
	must(tr.t, syscall.Kill(tr.pid, syscall.SIGINT))
	must(tr.t, tr.Wait())
	return tr.events()
}

// lastDescendant follows a line of wrappers, each with one child, to the program that they run.
func lastDescendant(t *testing.T, pid int) int {
	t.Helper()
	processes, err := procfs.AllProcs()
	must(t, err)
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == pid {
			return lastDescendant(t, process.PID)
		}
	}
	return pid
}

// seenFrom returns launches of living threads under the ids that they have in an outer pid
// namespace, which is this many levels below the test's.
func (p *puppet) seenFrom(level int, launches []puppetLaunch) (renamed []puppetLaunch) {
	p.t.Helper()
	threads, err := procfs.AllThreads(lastDescendant(p.t, p.command.Process.Pid))
	must(p.t, err)
	outer := map[int]int{}
	for _, thread := range threads {
		status, err := thread.NewStatus()
		must(p.t, err)
		outer[int(status.NSpids[len(status.NSpids)-1])] = int(status.NSpids[level])
	}
	for _, launch := range launches {
		launch.PID, launch.TID = outer[launch.PID], outer[launch.TID]
		renamed = append(renamed, launch)
	}
	return renamed
}
