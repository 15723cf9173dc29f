//go:build linux

package gputest

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

var builtGtrace func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "gtrace-gputest-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	builtGtrace = sync.OnceValues(func() (string, error) { return testbed.BuildGtrace(dir) })
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gtrace(t *testing.T) string {
	t.Helper()
	binary, err := builtGtrace()
	must(t, err)
	return binary
}

// runScript runs a script of testdata/gpu on Debian's Python, without site packages and so without PyTorch.
func runScript(t *testing.T, name string, arguments ...string) (output string, passed bool) {
	t.Helper()
	const python = "/usr/bin/python3"
	must(t, testbed.Need(python, "python3"))
	out, err := exec.Command(python, append([]string{"-BS", testbed.Testdata("gpu", name)}, arguments...)...).CombinedOutput()
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		must(t, err)
	}
	return string(out), err == nil
}

// recheck decodes a fixture's captures with today's code, and compares them with its truth.
func recheck(t *testing.T, fixture string) (output string, passed bool) {
	t.Helper()
	return runScript(t, "recheck.py", gtrace(t), fixture)
}

// recheckAll returns how many fixtures a folder holds.
func recheckAll(t *testing.T, folder string) int {
	t.Helper()
	fixtures, err := filepath.Glob(filepath.Join(folder, "gpu-*"))
	must(t, err)
	for _, fixture := range fixtures {
		if output, passed := recheck(t, fixture); !passed {
			t.Errorf("%s:\n%s", fixture, output)
		}
	}
	return len(fixtures)
}

func TestCapturesFromGPUsMatchTheProfiler(t *testing.T) {
	t.Logf("%d fixtures from GPUs", recheckAll(t, testbed.Testdata("captures")))
}
