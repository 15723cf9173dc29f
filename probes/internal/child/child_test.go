//go:build linux

package child

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

func TestFindSkipsRelativeEntries(t *testing.T) {
	here, installed := t.TempDir(), t.TempDir()
	for _, folder := range []string{here, installed} {
		if err := os.WriteFile(filepath.Join(folder, "tool"), nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(here)
	relative := ":.:../" + filepath.Base(here)
	t.Setenv("PATH", relative)
	if path, found := Find("tool"); found {
		t.Errorf("found %s", path)
	}
	t.Setenv("PATH", relative+":"+installed)
	if path, _ := Find("tool"); path != filepath.Join(installed, "tool") {
		t.Errorf("found %q, want the one in %s", path, installed)
	}
}

func TestRunGivesWholeLinesAndTheStatus(t *testing.T) {
	var lines []string
	err := Run(t.Context(), func(line string) error { lines = append(lines, line); return nil },
		"/bin/sh", "-c", "echo one; echo two >&2; printf 12; exit 9")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 9 || !slices.Equal(lines, []string{"one", "two"}) {
		t.Errorf("got %q and %v", lines, err)
	}
}

func TestALineWithoutEndIsRefused(t *testing.T) {
	if err := Run(t.Context(), func(string) error { return nil }, "/bin/cat", "/dev/zero"); !errors.Is(err, bufio.ErrTooLong) {
		t.Errorf("got %v", err)
	}
}

func TestAWrappersChildIsKnownAndASilentProgramIsKilled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := Run(ctx, func(line string) error {
		if pid, _ := strconv.Atoi(line); !Is(pid) || Is(os.Getpid()) {
			t.Errorf("pid %s: %v; this process: %v", line, Is(pid), Is(os.Getpid()))
		}
		cancel()
		return nil
	}, "/bin/sh", "-c", `ln -s /bin/sh "$0"; "$0" -c 'echo $$; sleep 600; :'; :`, t.TempDir()+"/nvidia-smi")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
