package input

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
)

func put(t *testing.T, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func emptyCapture(t *testing.T) string {
	t.Helper()
	var file bytes.Buffer
	w, err := capture.NewWriter(&file)
	if err == nil {
		w.Append(record.New(record.Envelope{Kind: record.End}, nil, nil))
		err = w.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestLogsAreFoundByContentAndNeverMixedWithCaptures(t *testing.T) {
	folder := t.TempDir()
	notes, log := put(t, folder, "notes", "3 10\nof the job\n"), put(t, folder, "out", "\n9 1 -2 b26e 1\n")
	if paths, err := Find([]string{folder, log}); !slices.Equal(paths, []string{log}) {
		t.Errorf("found %q: %v", paths, err)
	}
	if IsPerfetto(log) {
		t.Error("a blank line was taken for a packet")
	}
	if _, err := Open([]string{notes}); !errors.Is(err, capture.ErrNotCapture) {
		t.Error(err)
	}

	trace := put(t, folder, "trace", emptyCapture(t))
	if paths, err := Find([]string{folder}); !slices.Equal(paths, []string{trace}) {
		t.Errorf("found %q: %v", paths, err)
	}
	if _, err := Open([]string{trace, log}); err == nil || !strings.Contains(err.Error(), "no wall times") {
		t.Error(err)
	}
}

func TestCopiesOfALogCountOnce(t *testing.T) {
	folder, start := t.TempDir(), strings.Repeat("9 1 -2 b26e 1\n", 2000)
	early, whole := put(t, folder, "a", start), put(t, folder, "b", start+"9 2 -2 b26e 1\n")
	same, other := put(t, folder, "c", start+"9 2 -2 b26e 1\n"), put(t, folder, "d", start+"9 2 -3 b26e 1\n")
	if paths, err := Find([]string{early, whole, same, other}); !slices.Equal(paths, []string{whole, other}) {
		t.Errorf("found %q: %v", paths, err)
	}
}

func TestACompressedFileIsCalledSo(t *testing.T) {
	_, err := Open([]string{put(t, t.TempDir(), "log.gz", "\x1f\x8b\x08\x00")})
	if err == nil || !strings.Contains(err.Error(), "is compressed") || !strings.Contains(err.Error(), "gzip -d") {
		t.Error(err)
	}
}
