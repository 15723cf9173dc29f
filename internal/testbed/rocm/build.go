//go:build linux

package rocm

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A Program is something to build from C (.c), C++ (.cc) and HIP (.hip). The files of one language
// are compiled as one unit, which is several times quicker. They can include <hsa/hsa.h>, and paths
// under testdata such as "rocm/common/gate.h".
type Program struct {
	Name    string   // a shared library with this soname if it starts with "lib"
	Sources []string // patterns, absolute or under testdata
	Flags   []string // for the compiler
	Link    []string // for the linker, such as the path of a library built earlier
}

var commonFlags = []string{"-O2", "-Wall", "-Wextra", "-Werror", "-fPIC", "-fno-omit-frame-pointer"}

// ROCm 5.2 reads no code object newer than version 4.
var hipFlags = []string{"-std=c++20", "--offload-arch=gfx90a", "-mcode-object-version=4", "-nogpulib", "-nogpuinc"}

var compilers = map[string][]string{
	".c":   {"gcc", "-x", "c", "-fcf-protection=none"},
	".cc":  {"g++", "-x", "c++", "-std=c++20", "-fcf-protection=none"},
	".hip": append([]string{"clang-19", "-x", "hip"}, hipFlags...),
}

// Build returns the path of the program, linked to those of this version's libraries that it uses. It
// is built again when a file changes in its sources' folders or in testdata/rocm/common.
func (r ROCm) Build(p Program) (string, error) {
	// An RPATH, unlike a RUNPATH, also finds the newer libstdc++ that conda-forge's libraries need.
	p.Link = slices.Concat(p.Link, []string{"-Wl,--as-needed", r.HIP, r.HSA,
		"-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath," + filepath.Dir(r.HSA)})
	return Build(p)
}

// Build is [ROCm.Build] for a program that needs none of AMD's libraries.
func Build(p Program) (string, error) {
	objects, err := p.compile()
	if err != nil {
		return "", fmt.Errorf("compile %s: %w", p.Name, err)
	}
	flags := slices.Concat(objects, p.Link, []string{"-pthread", "-ldl"})
	if strings.HasPrefix(p.Name, "lib") {
		flags = append(flags, "-shared", "-Wl,-soname,"+p.Name)
	} else {
		flags = append(flags, "-pie", "-rdynamic")
	}
	for _, library := range p.Link {
		if filepath.IsAbs(library) {
			flags = append(flags, "-Wl,-rpath,"+filepath.Dir(library))
		}
	}
	dir, err := testbed.Cached("rocm-build/"+p.Name, fmt.Sprint(flags), func(dir string) error {
		return testbed.Run(exec.Command("g++", append(flags, "-o", filepath.Join(dir, p.Name))...))
	})
	if err != nil {
		return "", fmt.Errorf("link %s: %w", p.Name, err)
	}
	return filepath.Join(dir, p.Name), nil
}

// CodeObject builds a program's HIP sources into a bare code object, as hipModuleLoad takes it.
func CodeObject(p Program) (string, error) {
	p.Flags = append(slices.Clip(p.Flags), "--offload-device-only", "--no-gpu-bundle-output")
	objects, err := p.compile()
	if err != nil {
		return "", fmt.Errorf("compile %s: %w", p.Name, err)
	}
	return objects[0], nil
}

func (p Program) compile() (objects []string, err error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return nil, errors.New("the test bed runs only on Linux on x86-64")
	}
	headers, err := Headers()
	if err != nil {
		return nil, err
	}
	units, digest, err := p.units()
	if err != nil {
		return nil, err
	}
	flags := slices.Concat(commonFlags, []string{"-iquote", testbed.Testdata(), "-isystem", headers}, p.Flags)
	for _, language := range slices.Sorted(maps.Keys(units)) {
		command := slices.Concat(compilers[language], flags)
		object, err := compileUnit(p.Name, command, units[language], digest)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// units returns the text to compile for each language, and a digest of what that may include.
func (p Program) units() (units map[string]string, digest string, err error) {
	units = map[string]string{}
	dirs := []string{testbed.Testdata("rocm/common"), testbed.Testdata("sim/common")}
	for _, pattern := range p.Sources {
		if !filepath.IsAbs(pattern) {
			pattern = testbed.Testdata(pattern)
		}
		files, err := filepath.Glob(pattern)
		if err != nil || len(files) == 0 {
			return nil, "", fmt.Errorf("no file matches %s", pattern)
		}
		for _, file := range files {
			if compilers[filepath.Ext(file)] == nil {
				return nil, "", fmt.Errorf("%s is not a .c, .cc or .hip file", file)
			}
			units[filepath.Ext(file)] += fmt.Sprintf("#include %q\n", file)
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	digest, err = testbed.Digest(slices.Compact(dirs)...)
	return units, digest, err
}

func compileUnit(name string, command []string, unit, digest string) (string, error) {
	dir, err := testbed.Cached("rocm-build/"+name+"-unit", fmt.Sprint(command, unit, digest), func(dir string) error {
		if err := needCompiler(command[0]); err != nil {
			return err
		}
		// clang reads a HIP source twice, so it cannot come through a pipe.
		source := filepath.Join(dir, "unit")
		if err := os.WriteFile(source, []byte(unit), 0o644); err != nil {
			return err
		}
		return testbed.Run(exec.Command(command[0], slices.Concat(command[1:], []string{"-c", source, "-o", source + ".o"})...))
	})
	return filepath.Join(dir, "unit.o"), err
}

func needCompiler(name string) error {
	if name != "clang-19" {
		return testbed.Need("g++", "g++")
	}
	return errors.Join(testbed.Need("g++", "g++"), testbed.Need(name, name), testbed.Need("ld.lld-19", "lld-19"),
		testbed.Need("clang-offload-bundler-19", "clang-tools-19"))
}
