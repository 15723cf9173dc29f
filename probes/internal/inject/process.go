//go:build linux && amd64

package inject

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A process is one program image. Its memory file leads to no other, even after an exec.
type process struct {
	pid    int
	folder *os.File
	memory *os.File
}

var errGone = refuse(Gone, "it has ended, or runs another program")

func openProcess(pid int) (*process, error) {
	p := &process{pid: pid}
	var err error
	if p.folder, err = os.Open(p.path("")); err == nil {
		if p.memory, err = os.OpenFile(p.path("mem"), os.O_RDWR, 0); err == nil {
			return p, nil
		}
		p.folder.Close()
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, refuse(Denied, "%w", err)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil, errGone
	}
	return nil, err
}

func (p *process) close() {
	p.memory.Close()
	p.folder.Close()
}

func (p *process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p.pid, name) }

func (p *process) threadFile(tid int, name string) (string, error) {
	text, err := os.ReadFile(p.path(fmt.Sprintf("task/%d/%s", tid, name)))
	return string(text), err
}

// alive reads address 0, which is a bad address while the image exists, and then the file's end.
func (p *process) alive() bool {
	return !errors.Is(p.read(0, make([]byte, 1)), io.EOF)
}

func (p *process) read(address uint64, to []byte) error {
	_, err := p.memory.ReadAt(to, int64(address))
	return err
}

func (p *process) write(address uint64, data []byte) error {
	if _, err := p.memory.WriteAt(data, int64(address)); err != nil {
		return fmt.Errorf("write to its memory: %w", err)
	}
	return nil
}

// lock waits for any other gtrace that is loading into the process. The lock ends with close.
func (p *process) lock(ctx context.Context) error {
	for errors.Is(unix.Flock(int(p.folder.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		if !pause(ctx, 2*time.Millisecond) {
			return refuse(NoSafeMoment, "another gtrace is loading into it")
		}
	}
	return nil
}

// pause sleeps, and reports whether there is time left.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// checkNotFrozen asks the cgroups, since a frozen thread looks like one that sleeps.
func (p *process) checkNotFrozen() error {
	groups, _ := os.ReadFile(p.path("cgroup")) // absent from a kernel without cgroups
	says := func(text string, path ...string) bool {
		content, _ := os.ReadFile(filepath.Join("/sys/fs/cgroup", filepath.Join(path...)))
		return strings.Contains(string(content), text)
	}
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if controllers == "freezer" && says("FR", "freezer", group, "freezer.state") || // FREEZING or FROZEN
			controllers == "" && (says("frozen 1", group, "cgroup.events") || says("frozen 1", "unified", group, "cgroup.events")) {
			return refuse(Stopped, "its cgroup %q is frozen", group)
		}
	}
	return nil
}
