//go:build linux && amd64

package inject_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/agentlib"
	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/inject"
)

// noise is what goes on around the thread that is borrowed.
const noise = " allocate dlopen fork signal"

func TestBusyJobsAreUnharmed(t *testing.T) {
	for _, c := range []struct {
		name, kinds string
		times       int
	}{
		{"quiet", "+sleep", 20},
		{"computing", "+registers dlopen fork signal", 20},
		{"allocating", "+allocate-always dlopen fork signal", 10},
		{"setgid", "+condition feed setgid", 30},
		{"sleep", "+sleep" + noise, 30},
		{"poll", "+poll" + noise, 30},
		{"epoll", "+epoll" + noise, 30},
		{"ppoll", "+ppoll dlopen fork signal", 30},
		{"read", "+read write" + noise, 30},
		{"condition", "+condition feed" + noise, 30},
		{"semaphore", "+semaphore feed" + noise, 30},
		{"all", "+registers +allocate-always +dlopen +fork +signal +sleep +poll +epoll +ppoll +read +write +condition +feed +bulk-write +drain", 30},
	} {
		t.Run(c.name, func(t *testing.T) {
			var held []time.Duration
			for range scale {
				j := startJob(t, c.kinds)
				for _, result := range j.loadMany(c.times) {
					if lines, _ := j.Output(); !slices.Contains(lines, fmt.Sprint("offered ", result.Thread)) {
						t.Errorf("thread %d was borrowed, which is never in a safe place", result.Thread)
					}
					held = append(held, result.Held)
				}
				check(j.Kill())
			}
			slices.Sort(held)
			t.Logf("%d injections held the thread for: median %v, 99%% %v, most %v", len(held), held[len(held)/2], held[len(held)*99/100], held[len(held)-1])
		})
	}
}

func TestOnlyTheLibraryStaysBehind(t *testing.T) {
	t.Parallel()
	j := startJob(t, "+sleep")
	before := j.belongings()
	j.load(library(1))
	j.checkRefused(patience, inject.Library{Name: "libbad.so", Image: make([]byte, 5000), Start: "start"}, inject.LoadFailed, "invalid ELF header")
	if fds, _, _ := strings.Cut(before, "]"); !strings.HasPrefix(j.belongings(), fds+"]") {
		t.Errorf("the job had %s, and now has %s", before, j.belongings())
	}
	j.eventually("the job has only what it had", func() bool { return j.belongings() == before })
	if maps := j.file("maps"); !strings.Contains(maps, "/memfd:libtest-00001.so") || strings.Contains(maps, "libbad") {
		t.Errorf("the mappings are\n%s", maps)
	}
	j.checkSound()
}

// A sleep that began again at each injection would not end while they go on.
func TestSleepGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	j := startJob(t, "+long-sleep")
	j.eventually("the sleep ends", func() bool {
		j.load(library(0))
		time.Sleep(200 * time.Millisecond)
		return j.said("slept") > 0
	})
	lines, _ := j.Output()
	line := lines[slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "slept") })]
	if slept := time.Duration(must(strconv.Atoi(strings.Fields(line)[1]))); slept < 2*time.Second {
		t.Errorf("a sleep of 2s took %v", slept)
	}
}

func TestWaitingThreadIsPreferred(t *testing.T) {
	j := startJob(t, "+registers +long-sleep")
	tid := j.load(library(0)).Thread
	j.eventually("the borrowed thread is seen asleep", func() bool { return strings.Contains(j.file(fmt.Sprintf("task/%d/status", tid)), "(sleeping)") })
}

func TestPreloadedLibraryIsOnlyStarted(t *testing.T) {
	j := startJob(t, "+sleep", "env", "LD_PRELOAD="+libraryPath())
	if !j.load(library(0)).WasLoaded || strings.Contains(j.file("maps"), "memfd") {
		t.Error("the library was loaded again")
	}
	if j.load(library(1)).WasLoaded {
		t.Error("another library was taken to be there")
	}
	j.await("started 1", 2)
}

func TestConcurrentLoadsGiveOneCopy(t *testing.T) {
	const each = 4
	jobs := []*job{startJob(t, "+sleep"+noise), startJob(t, "+poll +sleep"), startJob(t, "+read write")}
	var group sync.WaitGroup
	for _, j := range slices.Repeat(jobs, each) {
		group.Go(func() {
			if _, err := inject.Load(t.Context(), j.pid, library(0)); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	for _, j := range jobs {
		j.await(fmt.Sprint("started ", each), 1)
		j.checkSound()
	}
}

func TestHeldLoaderLockDoesNotHoldTheThread(t *testing.T) {
	t.Parallel()
	j := startJob(t, "+sleep loader-lock")
	j.await("staying", 1)
	j.checkRefused(time.Second, library(0), inject.Unfinished, "dlopen has not returned")
	lines, _ := j.Output()
	status := "task/" + strings.TrimPrefix(lines[0], "offered ") + "/status"
	before := j.file(status)
	j.eventually("the borrowed thread goes on", func() bool { return j.file(status) != before })
	check(j.Send("release"))
	j.await("started 1", 1)
	j.checkSound()
}

func TestThreadThatWaitsForTheAllocatorComesBackByItself(t *testing.T) {
	t.Parallel()
	j := startJob(t, "+sleep allocator", "env", "LD_PRELOAD="+allocatorPath())
	j.await("staying", 1)
	j.checkRefused(patience, library(0), inject.Unfinished, "waits for a lock")
	check(j.Send("release"))
	j.await("started 1", 1)
	j.checkSound()
	j.load(library(1))
}

func TestOldGlibcInAContainer(t *testing.T) {
	sysroot := must(testbed.OldGlibc("x86_64"))
	for name, c := range map[string]struct{ flag, kinds string }{
		"with libdl":    {"-ldl", "+condition +semaphore feed" + noise},
		"without libdl": {"-lc", "+registers fork signal"},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.RequireRoot(t)
			program := compileJob("--sysroot="+sysroot, "-B"+sysroot+"/usr/lib64", "-L"+sysroot+"/lib64", "-Wl,--no-as-needed", c.flag)
			root := must(os.MkdirTemp("", "inject"))
			t.Cleanup(func() { check(os.RemoveAll(root)) })
			check(testbed.Run(exec.Command("sh", "-ec", `cd "$0"; mkdir proc lib64; cp "$1" job
				for f in ld-linux-x86-64.so.2 libc.so.6 libpthread.so.0 libdl.so.2 libm.so.6; do cp "$2/lib64/$f" lib64; done
				chmod -R a+rX .`, root, program, sysroot)))

			j := startCommand(t, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
				"unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec",
				`mount --bind -o ro "$0" "$0"; mount -t proc proc "$0/proc"; exec unshare --root="$0" /job seccomp=no-clone3 $1`, root, c.kinds)
			j.pid = must(strconv.Atoi(strings.TrimSpace(j.file(fmt.Sprintf("task/%d/children", j.pid)))))
			if has := strings.Contains(j.file("maps"), "libdl"); has != (c.flag == "-ldl") {
				t.Fatalf("the job has libdl: %t", has)
			}
			j.loadMany(5 * scale)
			j.load(agent())
		})
	}
}

func agent() inject.Library {
	return inject.Library{Name: agentlib.Name, Image: agentlib.Image(), Start: "gtrace_start"}
}

func TestPython(t *testing.T) {
	testbed.RequireRoot(t)
	check(testbed.Need("/usr/bin/python3", "python3"))
	j := startCommand(t, "/usr/bin/python3", testbed.Testdata("inject", "job.py"))
	j.loadMany(20 * scale)
	if j.load(agent()).WasLoaded || !j.load(agent()).WasLoaded {
		t.Error("the agent was not loaded exactly once")
	}
	j.checkSound()
}

func TestJobThatIsStoppedAndContinuedMeanwhile(t *testing.T) {
	j := startJob(t, "+sleep +read write"+noise)
	loading, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() {
		for loading.Err() == nil {
			_ = syscall.Kill(j.pid, syscall.SIGSTOP)
			time.Sleep(rand.N(time.Millisecond))
			_ = syscall.Kill(j.pid, syscall.SIGCONT)
			time.Sleep(rand.N(8 * time.Millisecond))
		}
	})
	for loaded := 0; loaded < 20*scale; {
		if _, err := inject.Load(t.Context(), j.pid, library(0)); err != nil {
			checkError(t, err, inject.Stopped, "signal")
		} else {
			loaded++
		}
	}
	stop()
	group.Wait()
	j.checkSound()
}

func TestErrnoIsKept(t *testing.T) {
	startJob(t, "+sleep", "env", "LD_PRELOAD="+allocatorPath()).loadMany(3)
}
