// Package python runs real CPython interpreters on the simulated CUDA driver, and py-spy to check what
// is read of them.
package python

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Default is the build that tests use unless GTRACE_TEST_PYTHON names others.
const Default = "3.13"

// All are the builds that GTRACE_TEST_PYTHON=all stands for. Debian's are stripped as they come.
var All = []string{
	"3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "debian",
	"3.9-shared-stripped", "3.10-stripped", "3.12-shared", "3.13-stripped", "3.14-shared-stripped", "debian-shared",
}

// condaBuilds are packages' versions and builds. The later ones keep libpython in a package of its own.
var condaBuilds = map[string]struct{ python, libpython string }{
	"3.8":   {python: "3.8.20=h4a871b0_2_cpython"},
	"3.9":   {python: "3.9.23=hc30ae73_0_cpython"},
	"3.10":  {python: "3.10.22=h267e890_0_cpython"},
	"3.11":  {"3.11.17=h5f976f7_2_cpython", "3.11.17=ha57cdbe_2_cpython"},
	"3.12":  {"3.12.15=h5f976f7_2_cpython", "3.12.15=ha57cdbe_2_cpython"},
	"3.13":  {"3.13.16=hf47f18c_102_cp313", "3.13.16=hd51c5da_102_cp313"},
	"3.14":  {"3.14.8=hcd007b5_102_cp314", "3.14.8=hd51c5da_102_cp314"},
	"3.14t": {python: "3.14.7=h1945688_4_cp314t"},
	"3.15":  {python: "3.15.1=h6e52b48_100_cp315"},
}

// A Build is an interpreter that can be started.
type Build struct {
	Name    string
	Minor   int
	Program string
	// Env is what Program needs to find its standard library.
	Env []string

	prefix, libpython string
}

// Chosen returns the names of the builds under test: Default, or what GTRACE_TEST_PYTHON holds, which
// is "all" or a comma-separated list.
func Chosen() []string {
	switch chosen := os.Getenv("GTRACE_TEST_PYTHON"); chosen {
	case "":
		return []string{Default}
	case "all":
		return All
	default:
		return strings.Split(chosen, ",")
	}
}

// ChosenUnknown returns the names of builds that gtrace must refuse: some only when all are chosen.
func ChosenUnknown() []string {
	if slices.Equal(Chosen(), All) {
		return []string{"3.14t", "3.8", "3.15"}
	}
	return []string{"3.14t"}
}

// Each runs test as a subtest for each build under test.
func Each(t *testing.T, test func(t *testing.T, build Build)) {
	t.Helper()
	for _, name := range Chosen() {
		t.Run(name, func(t *testing.T) { test(t, Get(t, name)) })
	}
}

// EachVersion is Each for a test that does not depend on how an interpreter is linked or stripped.
func EachVersion(t *testing.T, test func(t *testing.T, build Build)) {
	t.Helper()
	names := Chosen()
	for _, name := range names {
		if version, _, variant := strings.Cut(name, "-"); !variant || !slices.Contains(names, version) {
			t.Run(name, func(t *testing.T) { test(t, Get(t, name)) })
		}
	}
}

// Get is Install for a test.
func Get(t testing.TB, name string) Build {
	t.Helper()
	build, err := Install(name)
	if err != nil {
		t.Fatal(err)
	}
	return build
}

// Install returns a build, and installs it if need be. A name is "debian" or one of conda-forge's
// versions, and may go on with "-shared" and then "-stripped".
func Install(name string) (build Build, err error) {
	base, stripped := strings.CutSuffix(name, "-stripped")
	base, shared := strings.CutSuffix(base, "-shared")
	if base == "debian" {
		build, err = installDebian(shared)
	} else {
		build, err = installConda(base)
	}
	if err == nil && shared {
		build, err = build.embedded(stripped)
	} else if err == nil && stripped {
		build.Program, err = strip(build.Program)
	}
	if err != nil {
		return Build{}, fmt.Errorf("install Python %s: %w", name, err)
	}
	build.Name, build.Env = name, []string{"PYTHONHOME=" + build.prefix}
	return build, nil
}

func installConda(version string) (build Build, err error) {
	pinned, ok := condaBuilds[version]
	if !ok {
		return build, fmt.Errorf("it is not in the test bed; choose from %s", strings.Join(All, ", "))
	}
	specs := []string{"python=" + pinned.python, "libffi=3.7.0"}
	if pinned.libpython != "" {
		specs = append(specs, "libpython="+pinned.libpython)
	}
	if build.prefix, err = testbed.Conda("python-"+version, specs...); err != nil {
		return build, err
	}
	build.Program = filepath.Join(build.prefix, "bin", "python"+version)
	build.libpython = filepath.Join(build.prefix, "lib", "libpython"+version+".so.1.0")
	_, err = fmt.Sscanf(version, "3.%d", &build.Minor)
	return build, err
}

func installDebian(shared bool) (Build, error) {
	build := Build{Program: "/usr/bin/python3", prefix: "/usr"}
	if err := testbed.Need(build.Program, "python3"); err != nil {
		return build, err
	}
	version, err := exec.Command(build.Program, "--version").Output()
	if err != nil {
		return build, err
	}
	if _, err := fmt.Sscanf(string(version), "Python 3.%d", &build.Minor); err != nil || !shared {
		return build, err
	}
	library := fmt.Sprint("libpython3.", build.Minor)
	build.libpython = "/usr/lib/x86_64-linux-gnu/" + library + ".so.1.0"
	return build, testbed.Need(build.libpython, library)
}

// embedded returns a build whose program only calls into libpython.
func (b Build) embedded(stripped bool) (_ Build, err error) {
	if stripped {
		if b.libpython, err = strip(b.libpython); err != nil {
			return b, err
		}
	}
	b.Program, err = compile("embedder.c", "embedder", b.libpython, "-Wl,-rpath,"+filepath.Dir(b.libpython))
	return b, err
}

// compile returns the cached output of a C file in testdata/python.
func compile(source, output string, flags ...string) (string, error) {
	source = testbed.Testdata("python", source)
	text, err := os.ReadFile(source)
	if err != nil {
		return "", err
	}
	dir, err := testbed.Cached("python-"+output, fmt.Sprint(flags, string(text)), func(dir string) error {
		if err := testbed.Need("gcc", "gcc"); err != nil {
			return err
		}
		arguments := append([]string{"-O2", "-Wall", "-Werror", "-o", filepath.Join(dir, output), source}, flags...)
		return testbed.Run(exec.Command("gcc", arguments...))
	})
	return filepath.Join(dir, output), err
}

// strip returns a cached copy of a file, with neither a symbol table nor DWARF.
func strip(path string) (string, error) {
	name := filepath.Base(path)
	dir, err := testbed.Cached("stripped-"+name, path, func(dir string) error {
		if err := testbed.Need("strip", "binutils"); err != nil {
			return err
		}
		return testbed.Run(exec.Command("strip", "--strip-all", "-o", filepath.Join(dir, name), path))
	})
	return filepath.Join(dir, name), err
}
