//go:build linux && amd64

package inject_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/inject"
)

const injectorVariable = "GTRACE_TEST_INJECT_INTO"

// TestMain lets the test binary serve as an injector that can be killed.
func TestMain(m *testing.M) {
	if os.Getenv(injectorVariable) == "" {
		os.Exit(m.Run())
	}
	pid, times := must(strconv.Atoi(os.Getenv(injectorVariable))), must(strconv.Atoi(os.Args[1]))
	l := inject.Library{Name: firstName, Image: must(os.ReadFile(os.Args[2])), Start: "start"}
	for range times {
		must(inject.Load(context.Background(), pid, l))
	}
}

func (j *job) injector(times int, prefix ...string) *exec.Cmd {
	words := append(prefix, must(os.Executable()), strconv.Itoa(times), libraryPath()) //nolint:gocritic // prefix is not used again
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), fmt.Sprint(injectorVariable, "=", j.pid))
	return command
}

// checkKilled reports whether an injector was killed, and fails if it gave up.
func checkKilled(t *testing.T, err error, output string) bool {
	t.Helper()
	if err != nil && !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the injector failed: %v\n%s", err, output)
	}
	return err != nil
}

// strace kills the injector as it makes its first request of ptrace, then its second, and so on.
func TestInjectorKilledAtEachStep(t *testing.T) {
	testbed.RequireRoot(t)
	check(testbed.Need("strace", "strace"))
	for _, kinds := range []string{"+registers signal", "+sleep allocate signal", "+read write signal"} {
		t.Run(strings.Fields(kinds)[0], func(t *testing.T) {
			t.Parallel()
			for range scale {
				j := startJob(t, kinds, "env", "LD_PRELOAD="+allocatorPath())
				for step := 1; ; step++ {
					output, err := j.injector(1, "strace", "-f", "-o", os.DevNull, "-e", "trace=ptrace",
						"-e", fmt.Sprint("inject=ptrace:signal=KILL:when=", step)).CombinedOutput()
					j.checkSound()
					if !checkKilled(t, err, string(output)) {
						if step < 20 {
							t.Fatalf("the injector was not killed at step %d", step)
						}
						t.Logf("killed at %d steps", step-1)
						break
					}
				}
				check(j.Kill())
			}
		})
	}
}

func TestInjectorKilledAtRandom(t *testing.T) {
	for range scale {
		j := startJob(t, "+condition feed"+noise)
		lines, _ := j.Output()
		status := "task/" + strings.TrimPrefix(lines[0], "offered ") + "/status"
		for range 30 {
			var output strings.Builder
			injector := j.injector(1000)
			injector.Stderr = &output
			check(injector.Start())
			for start := time.Now(); strings.Contains(j.file(status), "TracerPid:\t0") && time.Since(start) < time.Second; {
				runtime.Gosched()
			}
			for start, delay := time.Now(), rand.N(time.Millisecond); time.Since(start) < delay; {
				runtime.Gosched()
			}
			check(injector.Process.Kill())
			err := injector.Wait()
			checkKilled(t, err, output.String())
			j.checkSound()
		}
		j.load(library(1))
		check(j.Kill())
	}
}
