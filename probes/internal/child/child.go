//go:build linux

// Package child runs the programs that gtrace needs for itself, and tells them from a job's.
package child

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Find looks for a program in PATH, but not in its relative entries: root may be in anyone's folder. Nor does root
// take one that another user could replace.
func Find(name string) (path string, found bool) {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(folder) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && (os.Geteuid() != 0 || onlyRootWrites(folder) && onlyRootWrites(path)) {
			return path, true
		}
	}
	return "", false
}

func onlyRootWrites(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Uid == 0 && stat.Mode&0o002 == 0 && (stat.Gid == 0 || stat.Mode&0o020 == 0)
}

// running keeps programs that are stuck in a driver, and cannot be killed, from piling up.
var running = make(chan struct{}, 8)

// Run gives each line that a program prints, errors included, to take. It kills the program when ctx
// is done, take fails or a line exceeds 64 KiB, and so does the kernel when gtrace ends. It returns
// once the program is gone, which one that is stuck in a driver may never be.
func Run(ctx context.Context, take func(line string) error, path string, arguments ...string) error {
	select {
	case running <- struct{}{}:
		defer func() { <-running }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// Pdeathsig is sent when the thread that forked ends, and Go may end any thread that is not held.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// C programs hold their output back in a pipe, but not on a terminal.
	ours, theirs, err := openTerminal()
	onTerminal := err == nil
	if !onTerminal {
		if ours, theirs, err = os.Pipe(); err != nil {
			return err
		}
	}
	defer ours.Close()
	command := exec.Command(path, arguments...)
	command.Dir, command.Env = "/", append(os.Environ(), "LC_ALL=C", mark)
	command.Stdout, command.Stderr = theirs, theirs
	// In a session of its own, Ctrl-C does not reach it. The terminal's hangup ends a wrapper's children.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: onTerminal, Ctty: 1, Pdeathsig: unix.SIGKILL}
	err = startHearingHangups(command)
	theirs.Close()
	if err != nil {
		return err
	}
	pid := command.Process.Pid
	remember(pid)

	ctx, cancel := context.WithCancelCause(ctx)
	killed := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_ = unix.Kill(-pid, unix.SIGKILL) // the group, since the program may be a wrapper
		ours.Close()
		close(killed)
	})
	if err := eachLine(ours, take); err != nil {
		cancel(err)
	}
	// Until it is reaped, no other group can have its id.
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	cause := context.Cause(ctx)
	cancel(nil)
	<-killed
	if err := command.Wait(); cause == nil {
		return err
	}
	return cause
}

var starting sync.Mutex

// startHearingHangups keeps a program from inheriting what nohup has done to gtrace: a signal that is caught
// gets its default at exec, and one that is ignored stays so.
func startHearingHangups(command *exec.Cmd) error {
	starting.Lock()
	defer starting.Unlock()
	if signal.Ignored(unix.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), unix.SIGHUP)
		defer signal.Ignore(unix.SIGHUP)
	}
	return command.Start()
}

func eachLine(file *os.File, take func(string) error) error {
	lines := bufio.NewScanner(file)
	// Only a newline shows that a number is whole.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	for lines.Scan() {
		if err := take(lines.Text()); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, unix.EIO) { // a terminal's end of file
		return fmt.Errorf("read its output: %w", err)
	}
	return nil
}

func openTerminal() (ours, theirs *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		theirs, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), flags, 0)
	}
	if err != nil {
		unix.Close(fd)
		return nil, nil, err
	}
	return os.NewFile(uintptr(fd), "terminal"), theirs, nil
}
