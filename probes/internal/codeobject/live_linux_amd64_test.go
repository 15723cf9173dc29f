package codeobject

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// The code objects that a loader can load, by the name of their first kernel.
const (
	alpha = iota + 1
	omega
	withGNUHashOnly
)

// A loader is testdata/job.c.
type loader struct {
	*rocm.Job
	t        *testing.T
	files    []string
	memory   *os.File
	rDebug   uint64
	commands int
}

func startLoader(t *testing.T, version rocm.ROCm) *loader {
	sources := must(filepath.Abs("testdata"))(t)
	l := &loader{t: t, files: []string{must(version.Build(rocm.Program{Name: "loader-job", Sources: []string{sources + "/job.c"}}))(t)}}
	for i, flags := range [][]string{{"-DFIRST=alpha"}, {"-DFIRST=omega"}, {"-DFIRST=gamma", "-Xoffload-linker", "--hash-style=gnu"}} {
		built := must(rocm.CodeObject(rocm.Program{Name: fmt.Sprint("loader-kernels", i), Sources: []string{sources + "/kernels.hip"}, Flags: flags}))(t)
		path := filepath.Join(t.TempDir(), "a b#.hsaco")
		if err := os.WriteFile(path, must(os.ReadFile(built))(t), 0o644); err != nil {
			t.Fatal(err)
		}
		l.files = append(l.files, path)
	}
	l.Job = rocm.Start(t, rocm.Options{ROCm: version, Command: l.files, NoTruth: true})
	must(fmt.Sscanf(l.Output(), "r_debug %d", &l.rDebug))(t)
	l.memory = must(os.Open(fmt.Sprintf("/proc/%d/mem", l.PID)))(t)
	t.Cleanup(func() { l.memory.Close() })
	return l
}

func (l *loader) send(command ...any) {
	l.commands++
	if err := l.Send(strings.TrimSpace(fmt.Sprintln(command...))); err != nil {
		l.t.Fatal(err)
	}
}

// do returns the kernels that the command loaded.
func (l *loader) do(command ...any) (kernels []Symbol) {
	l.send(command...)
	if err := l.Await(fmt.Sprint("finished ", l.commands)); err != nil {
		l.t.Fatal(err)
	}
	for line := range strings.Lines(l.Output()) {
		kernel := Symbol{Size: 64, Descriptor: true}
		if _, err := fmt.Sscanf(line, fmt.Sprint("kernel ", l.commands, " %d %s"), &kernel.Address, &kernel.Name); err == nil {
			kernel.Name = strings.TrimSuffix(kernel.Name, ".kd")
			kernels = append(kernels, kernel)
		}
	}
	slices.SortFunc(kernels, func(a, b Symbol) int { return cmp.Compare(a.Address, b.Address) })
	return kernels
}

func checkKernels(t *testing.T, table *Table, o *Object, want []Symbol) {
	t.Helper()
	if got := o.Kernels(); len(want) != 2 || !slices.Equal(got, want) {
		t.Fatalf("%s has %+v (%v), want %+v", o.URI, got, o.Err, want)
	}
	for _, kernel := range want {
		if in, got, _ := table.Find(kernel.Address); in != o || got != kernel {
			t.Errorf("found %+v for %+v", got, kernel)
		}
		// The descriptor says how far away its code is.
		code := kernel.Address + table.memory.words(kernel.Address+16, 1)[0]
		if _, got, _ := table.Find(code + 4); got.Name != kernel.Name || got.Address != code || got.Descriptor {
			t.Errorf("found %+v in the code of %s", got, kernel.Name)
		}
	}
}

func TestObjectsAreThoseThatEveryROCmLoads(t *testing.T) {
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		l := startLoader(t, version)
		fromFile, fromBuffer := l.do("file", withGNUHashOnly), l.do("buffer", alpha)
		if err := os.Remove(l.files[withGNUHashOnly]); err != nil {
			t.Fatal(err)
		}
		table := NewTable(l.memory, l.rDebug, nil)
		first, _ := refresh(t, table, 2, 0)
		checkKernels(t, table, first[0], fromFile)
		checkKernels(t, table, first[1], fromBuffer)
		if !strings.HasPrefix(first[0].URI, "file://") || !strings.HasPrefix(first[1].URI, "memory://") {
			t.Errorf("the URIs are %s and %s", first[0].URI, first[1].URI)
		}
		refresh(t, table, 0, 0)

		last := first[1]
		for _, file := range []int{omega, alpha, alpha, alpha, omega} {
			l.do("unload")
			kernels := l.do("buffer", file)
			loaded, unloaded := refresh(t, table, 1, 1)
			checkKernels(t, table, loaded[0], kernels)
			if unloaded[0] != last || loaded[0].URI != last.URI {
				t.Errorf("%+v took the place of %+v, not of %+v", loaded[0], unloaded[0], last)
			}
			last = loaded[0]
		}
		l.do("unload")
		refresh(t, table, 0, 1)
		if _, _, found := table.Find(last.Start); found || !slices.Equal(first[1].Kernels(), fromBuffer) {
			t.Error("an unloaded object must leave the table and keep its symbols")
		}
	})
}

// withoutVRAM refuses to read the GPUs' memory.
type withoutVRAM struct {
	io.ReaderAt
	objects []*Object
}

func (m withoutVRAM) ReadAt(into []byte, address int64) (int, error) {
	if slices.ContainsFunc(m.objects, func(o *Object) bool { return uint64(address)-o.Start < o.Size }) {
		return 0, os.ErrPermission
	}
	return m.ReaderAt.ReadAt(into, address)
}

func TestNamesNeedNoReadOfVRAMOnEveryROCm(t *testing.T) {
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		l := startLoader(t, version)
		kernels := l.do("buffer", alpha)
		objects, _ := refresh(t, NewTable(l.memory, l.rDebug, nil), 1, 0)
		loaded, _ := refresh(t, NewTable(withoutVRAM{l.memory, objects}, l.rDebug, nil), 1, 0)
		if got := loaded[0].Kernels(); !slices.Equal(got, kernels) || !loaded[0].entry.numbered {
			t.Errorf("got %+v from %+v, want %+v", got, loaded[0], kernels)
		}
	})
}

func TestNoObjectIsLostOrHalfReadWhileEveryROCmLoads(t *testing.T) {
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		l := startLoader(t, version)
		l.do("file", withGNUHashOnly)
		table := NewTable(l.memory, l.rDebug, nil)
		steady, _ := refresh(t, table, 1, 0)
		l.do("buffer", alpha)
		l.send("churn", alpha)
		for seen := 0; seen < 50; {
			loaded, unloaded, _ := table.Refresh() // it may give up on a list that keeps changing
			if slices.Contains(unloaded, steady[0]) || strings.Contains(l.Output(), "failed") {
				t.Fatalf("unloaded %+v; the job said:\n%s", unloaded, l.Output())
			}
			for _, o := range loaded {
				seen++
				if k := o.Kernels(); len(k) != 2 || k[0].Name != "alpha" && k[0].Name != "omega" || k[1].Name != "second" {
					t.Fatalf("%+v has %+v", o, k)
				}
			}
		}
	})
}
