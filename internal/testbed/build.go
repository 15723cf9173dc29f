package testbed

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

var compilerFlags = []string{
	"-std=c++20", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-fPIC",
	// Twin entries must stay separate functions, each of which does its own work and returns.
	"-fno-ipa-icf", "-fno-optimize-sibling-calls",
	// Functions start with a push whatever the distribution's defaults are.
	"-fno-omit-frame-pointer", "-fcf-protection=none",
}

// A component is compiled as one unit, which is several times quicker than file by file, and is
// linked into one or more outputs. Paths are relative to testdata.
type component struct {
	sources []string // patterns
	outputs []output
}

type output struct {
	name    string // a library if it starts with "lib"
	exports string // a version script
}

var components = []component{
	{[]string{"sim/driver/*.cc"}, []output{{"libcuda.so.1", "sim/driver/exports.map"}}},
	{[]string{"sim/cupti/*.cc"}, []output{{cuptiLibrary, "sim/cupti/libcupti.so.12.map"}}},
	{[]string{"plugin/*.cc"}, []output{{OtherPlugin, "plugin/exports.map"}}},
	{[]string{"sim/nvml/*.cc"}, []output{{name: "libnvidia-ml.so.1"}}},
	{[]string{"sim/runtime/*.cc"}, []output{
		{"libcudart.so.12", "sim/runtime/libcudart.so.12.map"},
		{"libcudart.so.11.0", "sim/runtime/libcudart.so.11.0.map"}, // NCCL 2.14 links this one
		{"libsim-runtime.so", "sim/runtime/private.map"},
	}},
	{[]string{"jobs/common/*.cc", "jobs/train/*.cc"}, []output{{name: "train"}}},
	{[]string{"jobs/common/*.cc", "jobs/train/call_log.cc", "jobs/train/communicator.cc", "jobs/train/kernel.cc",
		"jobs/train/nvtx.cc", "jobs/train/runtime_calls.cc", "jobs/parallel/*.cc"}, []output{{name: "libparallel.so"}}},
	{[]string{"jobs/common/*.cc", "jobs/bench/*.cc"}, []output{{name: "bench"}}},
}

// Simulator returns the folder that holds the simulated libcuda.so.1, libcudart.so.12, libcupti.so.12
// and libnvidia-ml.so.1, OtherPlugin, and the programs train and bench. It builds them if their sources
// have changed.
func Simulator() (dir string, err error) { return builtSimulator() }

var builtSimulator = sync.OnceValues(func() (string, error) {
	dir, err := buildSimulator()
	if err != nil {
		return "", fmt.Errorf("build the simulator: %w", err)
	}
	return dir, nil
})

func buildSimulator() (string, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return "", errors.New("it runs only on Linux on x86-64")
	}
	headers, err := CUDAHeaders()
	if err != nil {
		return "", err
	}
	cuptiHeaders, err := CUPTIHeaders()
	if err != nil {
		return "", err
	}
	links, err := libraryLinks()
	if err != nil {
		return "", err
	}
	digest, err := Digest(Testdata("sim"), Testdata("jobs"), Testdata("plugin"))
	if err != nil {
		return "", err
	}
	return Cached("sim", fmt.Sprint(digest, compilerFlags, components, headers, cuptiHeaders, links), func(dir string) error {
		if err := Need("g++", "g++"); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "testbed: building the simulator")
		if err := writeDriverCallNames(dir, cuptiHeaders); err != nil {
			return err
		}
		errs := make([]error, len(components))
		var builds sync.WaitGroup
		for i, c := range components {
			builds.Go(func() { errs[i] = c.build(dir, headers, cuptiHeaders, dir) })
		}
		builds.Wait()
		for name, target := range links {
			errs = append(errs, os.Symlink(target, filepath.Join(dir, name)))
		}
		return errors.Join(append(errs, linkAllButCUPTI(dir))...)
	})
}

// CUDAHeaders returns the folder that holds cuda.h, and installs it if need be.
func CUDAHeaders() (string, error) {
	prefix, err := Conda("cuda-headers", "cuda-cudart-dev_linux-64=12.9.79", "cuda-crt-dev_linux-64=12.9.86",
		"cuda-driver-dev_linux-64=12.9.79", "cuda-nvml-dev=12.9.79")
	return filepath.Join(prefix, "targets/x86_64-linux/include"), err
}

// Compiler returns a g++ command with the simulator's flags, followed by the arguments.
func Compiler(arguments ...string) *exec.Cmd {
	return exec.Command("g++", slices.Concat(compilerFlags, arguments)...)
}

// libraryLinks returns the other names that jobs must find in the simulator's folder.
func libraryLinks() (map[string]string, error) {
	// From 12.9 on the package no longer has libnvToolsExt.
	nvtx, err := Conda("nvtx", "cuda-nvtx=12.8.90")
	if err != nil {
		return nil, err
	}
	// NCCL 2.29 needs a newer one than Debian 12 has.
	libstdcxx, err := Conda("libstdcxx", "libstdcxx=16.2.0")
	return map[string]string{
		"libcuda.so":         "libcuda.so.1",
		"libnvToolsExt.so.1": filepath.Join(nvtx, "lib/libnvToolsExt.so.1"),
		"libstdc++.so.6":     filepath.Join(libstdcxx, "lib/libstdc++.so.6"),
	}, err
}

func (c component) build(dir string, headers ...string) error {
	var unit strings.Builder
	for _, pattern := range c.sources {
		files, err := fs.Glob(os.DirFS(Testdata()), pattern)
		if err != nil {
			return err
		}
		for _, file := range files {
			fmt.Fprintf(&unit, "#include %q\n", file)
		}
	}
	object := filepath.Join(dir, c.outputs[0].name+".o")
	defer os.Remove(object)
	compile := Compiler("-iquote", Testdata(), "-c", "-o", object, "-x", "c++", "-")
	for _, folder := range headers {
		compile.Args = append(compile.Args, "-isystem", folder)
	}
	compile.Stdin = strings.NewReader(unit.String())
	if err := Run(compile); err != nil {
		return err
	}
	for _, out := range c.outputs {
		if err := out.link(dir, object); err != nil {
			return err
		}
	}
	return nil
}

func (o output) link(dir, object string) error {
	path := filepath.Join(dir, o.name)
	link := exec.Command("g++", "-pthread", "-o", path, object, "-ldl")
	if !strings.HasPrefix(o.name, "lib") {
		link.Args = append(link.Args, "-pie", "-rdynamic")
		return Run(link)
	}
	// Stripped like NVIDIA's, and not executable, as pip installs them.
	link.Args = append(link.Args, "-shared", "-s", "-Wl,-Bsymbolic,-z,defs,-soname,"+o.name)
	if o.name == cuptiLibrary { // the driver and a thread keep pointers into it
		link.Args = append(link.Args, "-Wl,-z,nodelete")
	}
	if o.exports != "" {
		link.Args = append(link.Args, "-Xlinker", "--version-script="+Testdata(o.exports))
	}
	if err := Run(link); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

// Digest returns a hash of the names and contents of all files under the folders.
func Digest(dirs ...string) (string, error) {
	digest := sha256.New()
	for _, dir := range dirs {
		files := os.DirFS(dir)
		err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(files, path)
			fmt.Fprintf(digest, "%s %d %s", path, len(content), content)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// Testdata returns a path under the checkout's testdata folder.
func Testdata(path ...string) string {
	return filepath.Join(Root(), "testdata", filepath.Join(path...))
}
