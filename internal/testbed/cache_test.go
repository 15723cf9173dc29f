package testbed

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestInterruptedFillStartsAfresh(t *testing.T) {
	t.Setenv("GTRACE_CACHE", t.TempDir())
	interrupted := errors.New("interrupted")
	_, err := Cached("thing", "key", func(dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "half"), nil, 0o644), interrupted)
	})
	if !errors.Is(err, interrupted) {
		t.Fatalf("Cached() = %v", err)
	}

	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			dir, err := Cached("thing", "key", func(string) error { fills.Add(1); return nil })
			if err != nil || exists(filepath.Join(dir, "half")) {
				t.Errorf("Cached() = %v, or kept the half-made file", err)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("eight callers filled the folder %d times", fills.Load())
	}
}

func TestMissingToolsAreNamed(t *testing.T) {
	t.Setenv("GTRACE_CACHE", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	if _, err := Conda("nccl", "nccl"); err == nil || !strings.Contains(err.Error(), "micromamba") {
		t.Errorf("Conda() = %v, want it to name the installers", err)
	}
	if err := Need("strip", "binutils"); err == nil || !strings.Contains(err.Error(), "binutils") {
		t.Errorf("Need() = %v, want it to name the package", err)
	}
}
