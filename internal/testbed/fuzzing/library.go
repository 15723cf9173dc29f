package fuzzing

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Library compiles C into a shared library of a few kilobytes, whose addresses are its offsets. The fuzzer gets
// nowhere in a real one, of which most bytes are never read.
func Library(t testing.TB, source string, flags ...string) []byte {
	if err := testbed.Need("gcc", "gcc"); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "seed.so")
	compile := exec.Command("gcc", "-xc", "-", "-o", path, "-O1", "-shared", "-fPIC", "-nostdlib",
		"-Wl,-soname,seed.so,--build-id=none,-z,max-page-size=16,-z,common-page-size=16,-z,noseparate-code,-z,norelro")
	compile.Args, compile.Stdin = append(compile.Args, flags...), strings.NewReader(source)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	library, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return library
}
