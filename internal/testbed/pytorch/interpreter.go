package pytorch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Interpreter returns PyTorch's Python, and the environment that puts it and torch.profiler on the
// simulator, for a program that starts its own ranks. The program's standard input must stay open. The
// simulator's files go in dir.
func Interpreter(options Options, dir string) (python string, env []string, err error) {
	prefix, err := Install()
	if err != nil {
		return "", nil, err
	}
	if env, err = options.withDefaults().environment(prefix, dir); err != nil {
		return "", nil, err
	}
	profiler, err := buildProfilerLibrary()
	if err != nil {
		return "", nil, fmt.Errorf("build what torch.profiler needs: %w", err)
	}
	for i, setting := range slices.Backward(env) {
		if strings.HasPrefix(setting, "LD_PRELOAD=") {
			env[i] += ":" + profiler
			break
		}
	}
	return filepath.Join(prefix, "bin", "python"), env, nil
}

// buildProfilerLibrary returns a library that also loads the stand-in for CUPTI, before PyTorch can
// load NVIDIA's.
func buildProfilerLibrary() (string, error) {
	const name = "libsim-kineto.so"
	simulator, err := testbed.Simulator()
	if err != nil {
		return "", err
	}
	cuda, err := testbed.CUDAHeaders()
	if err != nil {
		return "", err
	}
	cupti, err := testbed.CUPTIHeaders()
	if err != nil {
		return "", err
	}
	sources := testbed.Testdata("pytorch", "kineto")
	digest, err := testbed.Digest(sources)
	if err != nil {
		return "", err
	}
	dir, err := testbed.Cached("pytorch-profiler", fmt.Sprint(digest, simulator), func(dir string) error {
		return buildLibrary(filepath.Join(dir, name), sources, "-isystem", cuda, "-isystem", cupti, "-ldl",
			filepath.Join(simulator, "libcupti.so.12"), "-Xlinker", "-rpath="+simulator)
	})
	return filepath.Join(dir, name), err
}
