package pygc

import (
	"bytes"
	"debug/elf"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/python"
)

// copyOf returns a copy of an interpreter that has passed through change.
func copyOf(t *testing.T, build python.Build, change func([]byte) []byte) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "python")
	content, err := os.ReadFile(build.Program)
	if err == nil {
		err = os.WriteFile(path, change(content), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestCollectorIsProbedOnlyWhereTheKernelEmulatesOnEveryPython(t *testing.T) {
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		if strings.Contains(build.Name, "-shared") {
			return // its program has no collector
		}
		file := copyOf(t, build, bytes.Clone)
		probes, err := place(file, build.Minor)
		if err != nil || len(probes) != 1 || probes[0].Site.Stepped {
			t.Fatalf("got %+v, %v", probes, err)
		}
		for _, exit := range probes[0].Exits {
			const ret = 0xc3
			var first [1]byte
			if _, err := file.ReadAt(first[:], int64(exit)); err != nil || first[0] == ret {
				t.Errorf("the exit at %#x is single-stepped (%v)", exit, err)
			}
		}
	})
}

func TestInterpreterWithoutTheCollectorsWordsIsLeftAlone(t *testing.T) {
	build := python.Get(t, python.Default)
	file := copyOf(t, build, func(content []byte) []byte {
		return bytes.ReplaceAll(content, []byte(firstWords), bytes.ToUpper([]byte(firstWords)))
	})
	if probes, err := place(file, build.Minor); err == nil {
		t.Errorf("got probes %+v", probes)
	}
}

func TestDamagedUnwindingTablesCauseNoPanic(t *testing.T) {
	build := python.Get(t, python.Default)
	file := copyOf(t, build, bytes.Clone)
	headers, err := elf.NewFile(file)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{".eh_frame", ".eh_frame_hdr"} {
		section := headers.Section(name)
		whole, err := section.Data()
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			damaged := bytes.Clone(whole)
			for range len(damaged) / 16 {
				damaged[random.IntN(len(damaged))] = byte(random.Uint32())
			}
			if _, err := file.WriteAt(damaged, int64(section.Offset)); err != nil {
				t.Fatal(err)
			}
			_, _ = place(file, build.Minor)
		}
		if _, err := file.WriteAt(whole, int64(section.Offset)); err != nil {
			t.Fatal(err)
		}
	}
}
