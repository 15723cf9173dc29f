package outfile

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// withTemporaryName makes a file as it is on a file system that has no unnamed ones.
func withTemporaryName(t *testing.T, f *File) {
	t.Helper()
	if f.unnamed {
		f.temporary, f.unnamed = temporaryName(), false
		must(t, linkUnnamed(f.file, f.place.dir, f.temporary))
	}
}

func TestOnlyOneOfSeveralWritersGetsAName(t *testing.T) {
	for _, way := range []string{"unnamed", "link", "claim"} {
		t.Run(way, func(t *testing.T) {
			t.Chdir(t.TempDir())
			commit := func(m *Member) error { return m.CommitAs("rank") }
			if way == "claim" {
				commit = func(m *Member) error {
					defer m.Abort()
					m.file.place.name = "rank"
					return m.file.claimAndRename()
				}
			}
			var writers sync.WaitGroup
			begin, won := make(chan struct{}), make(chan string, 8)
			for writer := range cap(won) {
				folder, err := OpenFolder(".")
				must(t, err)
				t.Cleanup(folder.Close)
				m, err := folder.Create()
				must(t, err)
				if way != "unnamed" {
					withTemporaryName(t, &m.file)
				}
				_, err = fmt.Fprint(m, writer)
				must(t, err)
				writers.Go(func() {
					if <-begin; commit(m) == nil {
						won <- fmt.Sprint(writer)
					}
				})
			}
			close(begin)
			writers.Wait()
			content, readErr := os.ReadFile("rank")
			left, listErr := os.ReadDir(".")
			must(t, readErr, listErr)
			if winners := len(won); winners != 1 || <-won != string(content) || len(left) != 1 {
				t.Errorf("%d writers succeeded, and left %v with %q", winners, left, content)
			}
		})
	}
}
