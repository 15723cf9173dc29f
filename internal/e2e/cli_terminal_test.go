//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A pseudoTerminal keeps all that has been shown on it.
type pseudoTerminal struct {
	t                 *testing.T
	keyboard, program *os.File
	shown             string
}

func openPseudoTerminal(t *testing.T) *pseudoTerminal {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(t, err)
	keyboard := os.NewFile(uintptr(fd), "ptmx")
	t.Cleanup(func() { keyboard.Close() })
	must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(t, err)
	program, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { program.Close() })
	return &pseudoTerminal{t: t, keyboard: keyboard, program: program}
}

func (pty *pseudoTerminal) await(text string) {
	pty.t.Helper()
	must(pty.t, pty.keyboard.SetReadDeadline(time.Now().Add(patience)))
	buffer := make([]byte, 4096)
	for !strings.Contains(pty.shown, text) {
		n, err := pty.keyboard.Read(buffer)
		if err != nil {
			pty.t.Fatalf("%v before %q was shown:\n%q", err, text, pty.shown)
		}
		pty.shown += string(buffer[:n])
	}
}

func TestTerminalGetsAStatusLineUntilCtrlC(t *testing.T) {
	p, pty := startPuppet(t), openPseudoTerminal(t)
	command := gtraceIn(t.TempDir(), "-p", p.pidText(), "-o", captureFile)
	command.Env = append(os.Environ(), "TERM=xterm")
	command.Stdin, command.Stdout, command.Stderr = pty.program, pty.program, pty.program
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(t, command.Start())
	t.Cleanup(func() { _ = command.Process.Kill() }) // it has ended, unless the test failed
	pty.await("Tracing 1 process")
	p.do("launch 3")
	pty.await("0 lost")
	fmt.Fprint(pty.keyboard, "\x03")
	pty.await("Wrote " + captureFile)
	must(t, command.Wait())
	if !strings.Contains(pty.shown, "\r\x1b[KTraced ") {
		t.Errorf("the summary does not take the status line's place:\n%q", pty.shown)
	}
}

func TestLogFileGetsNoStatusLine(t *testing.T) {
	r := runWell(t, gtraceIn(t.TempDir(), "-p", startPuppet(t).pidText(), "-d", "500ms"))
	if strings.ContainsAny(r.stdout+r.stderr, "\r\x1b") || strings.Count("\n"+r.stderr, "\nTracing") != 1 {
		t.Errorf("want plain text, with one line that starts with Tracing: %q", r.stderr)
	}
}

func TestBinaryOutputIsKeptOffTheTerminal(t *testing.T) {
	pty := openPseudoTerminal(t)
	command := gtraceIn("", "export", sampleCapture(t, 0), "-o", "perfetto=-")
	command.Stdout, command.Stderr = pty.program, pty.program
	if err := command.Run(); command.ProcessState.ExitCode() != 2 {
		t.Fatalf("want status 2, got %v", err)
	}
	pty.await("redirect it")
}
