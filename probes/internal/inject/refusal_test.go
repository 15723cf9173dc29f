//go:build linux && amd64

package inject_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/inject"
)

func TestUnsafeThreadsAreLeftAlone(t *testing.T) {
	for kinds, text := range map[string]string{
		"+handler":          "signal handler",
		"+alternate-stack":  "signal handler",
		"+coroutine":        "callers cannot be told",
		"+small-stack":      "short of stack",
		"+loader-lock":      "glibc has called back",
		"+allocator":        `allocator or loader "liballocator.so"`,
		"+bulk-write drain": "no plain wait",
		"":                  "may hold a lock", // the main thread is in fgets
	} {
		t.Run(kinds, func(t *testing.T) {
			t.Parallel()
			j := startJob(t, kinds, "env", "LD_PRELOAD="+allocatorPath())
			if len(strings.Fields(kinds)) == 1 {
				j.await("staying", 1)
			}
			j.checkRefused(500*time.Millisecond, library(0), inject.NoSafeMoment, text)
			check(j.Send("release"))
			j.checkSound()
		})
	}
}

func TestSeccomp(t *testing.T) {
	for _, c := range []struct {
		filters string
		reason  inject.Reason
		text    string
	}{
		{"seccomp=no-clone3 seccomp=kill-reboot", 0, ""},
		{"seccomp=allow-list", 0, ""},
		{"seccomp=kill-memfd seccomp=no-clone3", inject.Seccomp, "memfd_create"},
		{"seccomp=no-clone3 seccomp=trap-exec-memory", inject.Seccomp, "mprotect"},
		{"seccomp=no-memfd", inject.LoadFailed, "file in memory: operation not permitted"},
		{"seccomp=no-exec-memory", inject.Failed, "executable in it: operation not permitted"},
	} {
		t.Run(c.filters, func(t *testing.T) {
			j := startJob(t, c.filters+" +sleep")
			if c.text == "" {
				j.load(agent())
				j.loadMany(1)
				return
			}
			before := j.file("maps")
			j.checkRefused(patience, library(0), c.reason, c.text)
			if after := j.file("maps"); c.reason != inject.LoadFailed && after != before {
				t.Errorf("the mappings were\n%s\nand are\n%s", before, after)
			}
			j.checkSound()
		})
	}
}

func TestLibraryThatFails(t *testing.T) {
	j := startJob(t, "+sleep")
	l := library(0)
	for start, text := range map[string]string{"absent": "undefined symbol: absent", "start_and_fail": syscall.EXDEV.Error()} {
		l.Start = start
		j.checkRefused(patience, l, inject.LoadFailed, text)
	}
	l.Name = strings.Repeat("x", 64)
	j.checkRefused(patience, l, inject.Failed, "is no name")
	j.checkSound()
}

func TestJobWithoutProcIsRefused(t *testing.T) {
	j := startJob(t, "+sleep", "unshare", "--mount", "sh", "-c", `mount -t tmpfs none /proc && exec "$@"`, "sh")
	j.checkRefused(patience, library(0), inject.LoadFailed, "no /proc")
	j.checkSound()
}

func TestJobThatCannotStartAThreadIsRefused(t *testing.T) {
	j := startJob(t, "+sleep")
	// There is room for the library, but not for a stack.
	size := must(strconv.Atoi(strings.Fields(j.file("statm"))[0]))*os.Getpagesize() + 1<<20
	check(testbed.Run(exec.Command("prlimit", fmt.Sprint("--pid=", j.pid), fmt.Sprint("--as=", size))))
	before := j.belongings()
	j.checkRefused(patience, library(0), inject.Failed, "start a thread")
	if after := j.belongings(); after != before {
		t.Errorf("the job had %s, and now has %s", before, after)
	}
	j.checkSound()
}

func TestOtherCLibrariesAreRefused(t *testing.T) {
	testbed.RequireRoot(t)
	check(testbed.Need("musl-gcc", "musl-tools"))
	for _, program := range []string{compile("gcc", "idle", "idle.c", "-static"), compile("musl-gcc", "idle", "idle.c")} {
		startCommand(t, program).checkRefused(patience, library(0), inject.Unsupported, "statically")
	}
	startCommand(t, compile("gcc", "idle", "idle.c", "-no-pie")).load(library(0))
}

func TestTracedJobIsRefused(t *testing.T) {
	j := startJob(t, "+sleep")
	check(testbed.Need("strace", "strace"))
	tracer := exec.Command("strace", "-o", os.DevNull, "-p", strconv.Itoa(j.pid))
	check(tracer.Start())
	t.Cleanup(func() { _, _ = tracer.Process.Kill(), tracer.Wait() })
	j.eventually("strace has attached", func() bool { return !strings.Contains(j.file("status"), "TracerPid:\t0") })
	j.checkRefused(patience, library(0), inject.Traced, strconv.Itoa(tracer.Process.Pid))
}

func TestStoppedJobIsRefused(t *testing.T) {
	j := startJob(t, "+sleep")
	check(syscall.Kill(j.pid, syscall.SIGSTOP))
	j.eventually("it has stopped", func() bool { return strings.Contains(j.file("status"), "(stopped)") })
	j.checkRefused(patience, library(0), inject.Stopped, "signal")
	check(syscall.Kill(j.pid, syscall.SIGCONT))
	j.loadMany(1)
}

func TestFrozenJobIsRefused(t *testing.T) {
	testbed.RequireRoot(t)
	tried := false
	for _, c := range []struct{ mount, control, freeze, thaw, state, frozen string }{
		{"/sys/fs/cgroup", "cgroup.freeze", "1", "0", "cgroup.events", "frozen 1"},
		{"/sys/fs/cgroup/unified", "cgroup.freeze", "1", "0", "cgroup.events", "frozen 1"},
		{"/sys/fs/cgroup/freezer", "freezer.state", "FROZEN", "THAWED", "freezer.state", "FROZEN"},
	} {
		group := filepath.Join(c.mount, fmt.Sprint("gtrace-test-", os.Getpid()))
		if _, err := os.Stat(filepath.Join(c.mount, "cgroup.procs")); err != nil || os.Mkdir(group, 0o755) != nil {
			continue
		}
		tried = true
		set := func(name, value string) { check(os.WriteFile(filepath.Join(group, name), []byte(value), 0)) }
		t.Run(c.mount, func(t *testing.T) {
			t.Cleanup(func() { check(os.Remove(group)) })
			j := startJob(t, "+sleep")
			set("cgroup.procs", strconv.Itoa(j.pid))
			set(c.control, c.freeze)
			defer set(c.control, c.thaw)
			j.eventually("it is frozen", func() bool {
				return strings.Contains(string(must(os.ReadFile(filepath.Join(group, c.state)))), c.frozen)
			})
			j.checkRefused(patience, library(0), inject.Stopped, "frozen")
			set(c.control, c.thaw)
			j.loadMany(1)
		})
	}
	if !tried {
		testbed.Skip(t, "no cgroup can be made")
	}
}

func TestJobThatEndsMeanwhile(t *testing.T) {
	for name, end := range map[string]func(*job){
		"exec": func(j *job) { check(j.Send("exec")) },
		"kill": func(j *job) { check(j.Kill()) },
	} {
		// gtrace is then looking for a thread, holding one, and waiting for dlopen.
		for _, kinds := range []string{"+handler", "+sleep allocator", "+sleep loader-lock"} {
			t.Run(name+kinds, func(t *testing.T) {
				t.Parallel()
				j := startJob(t, kinds, "env", "LD_PRELOAD="+allocatorPath())
				j.await("staying", 1)
				failure, l := make(chan error), library(0)
				go func() {
					_, err := inject.Load(t.Context(), j.pid, l)
					failure <- err
				}()
				time.Sleep(300 * time.Millisecond)
				end(j)
				checkError(t, <-failure, inject.Gone, "ended")
				if name == "exec" {
					j.eventually("it runs cat", func() bool { return j.file("comm") == "cat\n" })
					check(j.Send("echoed"))
					j.await("echoed", 1)
				}
			})
		}
	}
}
