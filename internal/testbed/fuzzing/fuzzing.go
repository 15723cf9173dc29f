// Package fuzzing has what the fuzz tests share. Go's fuzzer finds panics and hangs, but not an input that
// merely takes gigabytes.
package fuzzing

import (
	"os"
	"path/filepath"
	"runtime/metrics"
	"testing"
)

// LimitMemory fails a test that allocates more than this many megabytes from now on, freed or not.
func LimitMemory(t *testing.T, megabytes uint64) {
	before := allocated()
	t.Cleanup(func() {
		if used := (allocated() - before) >> 20; used > megabytes {
			t.Errorf("it took %d MB, over the limit of %d", used, megabytes)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// A File holds one input at a time, for a parser that takes a file.
type File struct{ *os.File }

// NewFile returns an empty File, which lasts as long as the test.
func NewFile(t testing.TB) File {
	file, err := os.Create(filepath.Join(t.TempDir(), "input"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return File{file}
}

// With replaces the contents.
func (f File) With(t testing.TB, contents []byte) *os.File {
	if _, err := f.WriteAt(contents, 0); err != nil {
		t.Fatal(err)
	}
	if err := f.Truncate(int64(len(contents))); err != nil {
		t.Fatal(err)
	}
	return f.File
}
