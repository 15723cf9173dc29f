//go:build linux

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
)

// nobodyID is the user and group of tests that must not be root.
const nobodyID = 65534

func gtraceIn(dir string, arguments ...string) *exec.Cmd {
	command := exec.Command(gtrace, arguments...)
	command.Dir = dir
	return command
}

func withoutRoot(command *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyID, Gid: nobodyID}}
	}
	return command
}

// openFolder is a temporary folder that any user can write.
func openFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp(filepath.Dir(gtrace), "open-")
	must(t, err)
	must(t, os.Chmod(dir, 0o777))
	return dir
}

func putFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, 0o644))
	return path
}

// runWell fails unless the command ends with status 0.
func runWell(t *testing.T, command *exec.Cmd) result {
	t.Helper()
	r := run(t, command)
	if r.status != 0 {
		t.Fatalf("%s: %v", command, r)
	}
	return r
}

func exportedEvents(t *testing.T, arguments ...string) events {
	t.Helper()
	r := runWell(t, gtraceIn("", append([]string{"export", "-o", "jsonl=-"}, arguments...)...))
	return parseEvents(t, []byte(r.stdout))
}

// startTraceWith is startTrace for a command line that the test has made whole.
func startTraceWith(t *testing.T, command *exec.Cmd) *trace {
	t.Helper()
	testbed.RequireRoot(t)
	tracer, err := testbed.StartTracer(command)
	must(t, err)
	t.Cleanup(tracer.Kill)
	return &trace{tracer, t, command.Dir}
}

// eventsSoFar reads a growing capture, which does not open before its first segment is whole.
func eventsSoFar(t *testing.T, capture string) events {
	t.Helper()
	return parseEvents(t, []byte(run(t, gtraceIn("", "export", "-o", "jsonl=-", capture)).stdout))
}

// awaitOnDisk waits until the growing capture holds the job's latest launch.
func (p *puppet) awaitOnDisk(capture string) {
	p.t.Helper()
	pollUntil(p.t, "the capture holds the last launch", func() bool { return p.lastIsIn(capture) })
}

// launchUntilTraced is for a process or a library that has come after the attach.
func (p *puppet) launchUntilTraced(capture string) {
	p.t.Helper()
	since := time.Now().UnixNano()
	isNew := func(e event) bool { return e.Time >= since }
	pollUntil(p.t, "the job is traced", func() bool {
		p.do("launch 1")
		return len(eventsSoFar(p.t, capture).from(p.pid).of("kernel").where(isNew)) > 0
	})
}

func (p *puppet) lastIsIn(capture string) bool {
	traced := tracedLaunches(eventsSoFar(p.t, capture))
	return len(traced) > 0 && traced[len(traced)-1] == p.made[len(p.made)-1]
}

// folderState returns each file's mode and content, by name.
func folderState(t *testing.T, dir string) map[string]string {
	t.Helper()
	state := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if state[name] = info.Mode().String(); info.Mode().IsRegular() {
			state[name] += " " + string(contentOf(t, dir, name))
		}
		return nil
	}))
	return state
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// wantRefusal runs a command that must give one line of error, and leave its folder as it was.
func wantRefusal(t *testing.T, command *exec.Cmd, status int, phrases ...string) {
	t.Helper()
	before := folderState(t, command.Dir)
	command.Env = append(command.Environ(), "TMPDIR="+command.Dir)
	r := run(t, command)
	if r.status != status || r.stdout != "" || strings.Count(r.stderr, "\n") != 1 || !strings.HasPrefix(r.stderr, "gtrace: ") {
		t.Errorf("want status %d, no output and one line of error; got %v", status, r)
	}
	wantPhrases(t, r.stderr, phrases...)
	if diff := cmp.Diff(before, folderState(t, command.Dir)); diff != "" {
		t.Errorf("the folder has changed (-before +after):\n%s", diff)
	}
}
