//go:build linux && amd64

package inject_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/inject"
)

const (
	patience  = time.Minute
	firstName = "libtest-00000.so"
)

// scale multiplies the number of injections.
var scale = func() int {
	n, _ := strconv.Atoi(os.Getenv("GTRACE_TEST_INJECT_SCALE"))
	return max(n, 1)
}()

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// compile builds some of testdata/inject, and returns the path of the result.
func compile(compiler, name string, arguments ...string) string {
	sources := testbed.Testdata("inject")
	dir := must(testbed.Cached("inject", fmt.Sprint(must(testbed.Digest(sources)), compiler, name, arguments), func(dir string) error {
		command := exec.Command(compiler, slices.Concat([]string{"-O2", "-Wall", "-Wextra", "-o", filepath.Join(dir, name)}, arguments)...)
		command.Dir = sources
		return testbed.Run(command)
	}))
	return filepath.Join(dir, name)
}

func compileJob(flags ...string) string {
	return compile("gcc", "job", append(strings.Fields("job.c signals.c working.c waiting.c unsafe.c filter.c hold.S -pthread"), flags...)...)
}

var (
	jobPath       = sync.OnceValue(func() string { return compileJob("-ldl") })
	allocatorPath = sync.OnceValue(func() string {
		return compile("gcc", "liballocator.so", "allocator.c", "-shared", "-fPIC", "-Wl,--hash-style=sysv")
	})
	libraryPath = sync.OnceValue(func() string {
		return compile("gcc", firstName, "library.c", "-shared", "-fPIC", "-Wl,-soname,"+firstName)
	})
)

// library returns one of many libraries that differ only in their sonames.
func library(number int) inject.Library {
	name := fmt.Sprintf("libtest-%05d.so", number)
	image := bytes.ReplaceAll(must(os.ReadFile(libraryPath())), []byte(firstName), []byte(name))
	return inject.Library{Name: name, Image: image, Start: "start"}
}

type job struct {
	*testbed.Process
	t   *testing.T
	pid int
}

func startCommand(t *testing.T, command ...string) *job {
	t.Helper()
	testbed.RequireRoot(t)
	p := must(testbed.StartProcess(command, os.Environ()))
	t.Cleanup(func() { check(p.Kill()) })
	j := &job{p, t, p.PID()}
	j.await("ready", 1)
	return j
}

// startJob starts threads of the kinds that testdata/inject/job.c knows.
func startJob(t *testing.T, kinds string, prefix ...string) *job {
	t.Helper()
	return startCommand(t, slices.Concat(prefix, []string{jobPath()}, strings.Fields(kinds))...)
}

func count(lines []string, prefix string) (n int) {
	for _, line := range lines {
		if strings.HasPrefix(line, prefix) {
			n++
		}
	}
	return n
}

func (j *job) said(prefix string) int {
	lines, _ := j.Output()
	return count(lines, prefix)
}

func (j *job) await(prefix string, times int) {
	j.t.Helper()
	if err := j.Await(prefix, patience, func(lines []string) bool { return count(lines, prefix) >= times }); err != nil {
		j.t.Fatal(err)
	}
}

// checkSound asks the job whether all its threads still work, and have had all their signals.
func (j *job) checkSound() {
	j.t.Helper()
	before := j.said("sound")
	if err := j.Send("check"); err != nil {
		j.t.Fatal(err)
	}
	j.await("sound", before+1)
}

func (j *job) load(l inject.Library) inject.Result {
	j.t.Helper()
	result, err := inject.Load(j.t.Context(), j.pid, l)
	if err != nil {
		lines, _ := j.Output()
		j.t.Fatalf("%v; the job last said %q", err, lines[len(lines)-1])
	}
	return result
}

// loadMany loads new libraries, and checks that each has started once.
func (j *job) loadMany(times int) (results []inject.Result) {
	j.t.Helper()
	for i := range times {
		results = append(results, j.load(library(i)))
	}
	j.checkSound()
	if all, first := j.said("started"), j.said("started 1"); all != times || first != times {
		j.t.Errorf("%d injections gave %d starts, of which %d were a library's first", times, all, first)
	}
	return results
}

func (j *job) checkRefused(limit time.Duration, l inject.Library, reason inject.Reason, text string) {
	j.t.Helper()
	ctx, cancel := context.WithTimeout(j.t.Context(), limit)
	defer cancel()
	_, err := inject.Load(ctx, j.pid, l)
	checkError(j.t, err, reason, text)
}

func checkError(t *testing.T, err error, reason inject.Reason, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*inject.Error](err); !ok || refusal.Reason != reason || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one of reason %d with %q", err, reason, text)
	}
}

func (j *job) file(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", j.pid, name))
	return string(text)
}

// belongings describes the job's descriptors, threads, and code that is no file's.
func (j *job) belongings() string {
	anonymous := 0
	for line := range strings.Lines(j.file("maps")) {
		if fields := strings.Fields(line); len(fields) == 5 && strings.Contains(fields[1], "x") {
			anonymous++
		}
	}
	list := func(folder string) []string { return must(filepath.Glob(fmt.Sprintf("/proc/%d/%s/*", j.pid, folder))) }
	return fmt.Sprint(list("fd"), list("task"), anonymous)
}

func (j *job) eventually(what string, holds func() bool) {
	j.t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			j.t.Fatalf("waited in vain until %s", what)
		}
	}
}
