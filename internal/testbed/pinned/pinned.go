// Package pinned keeps lists of the names and numbers that users' files and scripts rely on.
package pinned

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Check fails for each line of testdata/pinned/NAME.txt that is not among today's. With GTRACE_TEST_PIN
// set it adds the new ones to the file. It never takes one out.
func Check(t *testing.T, name string, today []string) {
	t.Helper()
	path, pin := testbed.Testdata("pinned", name+".txt"), os.Getenv("GTRACE_TEST_PIN") != ""
	text, err := os.ReadFile(path)
	if err != nil && (!pin || !errors.Is(err, fs.ErrNotExist)) {
		t.Fatal(err)
	}
	lines := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' })
	for _, line := range lines {
		if !slices.Contains(today, line) {
			t.Errorf("%q is gone or has changed, but %s may only be added to", line, name)
		}
	}
	if !pin {
		return
	}
	lines = slices.Compact(slices.Sorted(slices.Values(slices.Concat(lines, today))))
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}
