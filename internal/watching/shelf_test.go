//go:build linux

package watching

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/outfile"
	"github.com/gtrace/gtrace/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dumpOf(size int) []outfile.Content {
	return []outfile.Content{{Name: captureName, Pieces: [][]byte{make([]byte, size-1)}}, {Name: snapshotName, Pieces: [][]byte{{0}}}}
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

func TestOnlyTheOldestOfItsOwnDumpsAreRemoved(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	s, err := newShelf(dir, 2500)
	must(t, err)
	plant := func(folder string, files ...string) {
		must(t, os.MkdirAll(folder, 0o777))
		for _, file := range files {
			must(t, os.WriteFile(filepath.Join(folder, file), make([]byte, 5000), 0o666))
		}
	}
	old := func(second string) string { return s.host + "-19700101T0000" + second + ".000Z-stall" }
	plant(dir, "notes.txt")
	plant(filepath.Join(dir, "another-"+old("00")), captureName)
	plant(filepath.Join(dir, old("01")+"-renamed"), captureName)
	plant(filepath.Join(dir, old("02")), captureName, "my-notes.txt")
	plant(elsewhere, captureName)
	must(t, os.Symlink(elsewhere, filepath.Join(dir, old("03"))))
	if os.Geteuid() == 0 {
		plant(filepath.Join(dir, old("04")), captureName)
		must(t, os.Chown(filepath.Join(dir, old("04")), 12345, 12345))
	}
	want := namesIn(t, dir)
	plant(filepath.Join(dir, "."+old("05")+outfile.DraftSuffix), captureName)

	for i := range 5 {
		path, err := s.put(time.Unix(int64(100+i), 0), reasons[i%len(reasons)], dumpOf(1000))
		if must(t, err); i >= 3 {
			want = append(want, filepath.Base(path))
		}
	}
	if _, err := s.put(time.Now(), onSignal, dumpOf(2501)); err == nil || !strings.Contains(err.Error(), "--dump-limit") {
		t.Errorf("a dump above the limit gave %v", err)
	}
	slices.Sort(want)
	if got := namesIn(t, dir); !slices.Equal(got, want) || len(namesIn(t, elsewhere)) != 1 || len(namesIn(t, filepath.Join(dir, old("02")))) != 2 {
		t.Errorf("the folder has %q, want %q and all that they held", got, want)
	}
}

func TestDumpsBelongToTheUserOfSudoAndFollowNoStrangersLink(t *testing.T) {
	testbed.RequireRoot(t)
	t.Setenv("SUDO_UID", "4242")
	t.Setenv("SUDO_GID", "4242")
	dir, elsewhere := filepath.Join(t.TempDir(), "dumps"), t.TempDir()
	s, err := newShelf(dir, 1<<20)
	must(t, err)
	path, err := s.put(time.Now(), onSignal, dumpOf(10))
	must(t, err)
	for _, made := range []string{dir, path, filepath.Join(path, captureName)} {
		var stat syscall.Stat_t
		if must(t, syscall.Stat(made, &stat)); stat.Uid != 4242 {
			t.Errorf("%s belongs to %d", made, stat.Uid)
		}
	}

	must(t, os.RemoveAll(dir))
	must(t, os.Symlink(elsewhere, dir))
	must(t, os.Lchown(dir, 12345, 12345))
	if _, err := s.put(time.Now(), onSignal, dumpOf(10)); err == nil || len(namesIn(t, elsewhere)) > 0 {
		t.Errorf("error %v, and %q behind the link", err, namesIn(t, elsewhere))
	}
}

func TestRequestsDoNotPushOutTheLatestStall(t *testing.T) {
	dir := t.TempDir()
	s, err := newShelf(dir, 4000)
	must(t, err)
	var names []string
	for i, reason := range append([]string{onStall}, slices.Repeat([]string{onRequest}, 9)...) {
		path, err := s.put(time.Unix(int64(i), 0), reason, dumpOf(1000))
		must(t, err)
		names = append(names, filepath.Base(path))
	}
	if got, want := namesIn(t, dir), []string{names[0], names[8], names[9]}; !slices.Equal(got, want) {
		t.Errorf("the folder has %q, want %q", got, want)
	}
}
