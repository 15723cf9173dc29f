package pytorch

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gtrace/gtrace/internal/testbed"
)

const (
	cublasLibrary   = "libsim-cublas.so"
	loopbackLibrary = "libloopback.so"
)

// buildLibraries returns a folder that holds cublasLibrary and loopbackLibrary.
func buildLibraries(prefix string) (string, error) {
	simulator, err := testbed.Simulator()
	if err != nil {
		return "", err
	}
	cuda, err := testbed.CUDAHeaders()
	if err != nil {
		return "", err
	}
	cublas, err := testbed.Conda("cublas-headers", "libcublas-dev=12.9.2.10", "cuda-cccl_linux-64=12.9.27")
	if err != nil {
		return "", err
	}
	cublasSources, loopbackSources := testbed.Testdata("pytorch", "cublas"), testbed.Testdata("pytorch", "loopback")
	digest, err := testbed.Digest(cublasSources, loopbackSources, testbed.Testdata("sim", "common"))
	if err != nil {
		return "", err
	}
	libraries := filepath.Join(prefix, "lib")
	return testbed.Cached("pytorch-libraries", fmt.Sprint(digest, prefix, cuda, cublas, testbed.Compiler()), func(dir string) error {
		return errors.Join(
			buildLibrary(filepath.Join(dir, loopbackLibrary), loopbackSources, "-ldl"),
			buildLibrary(filepath.Join(dir, cublasLibrary), cublasSources,
				"-isystem", cuda, "-isystem", filepath.Join(cublas, "targets/x86_64-linux/include"),
				"-Xlinker", "--version-script="+filepath.Join(cublasSources, "exports.map"),
				"-Xlinker", "-rpath="+libraries,
				filepath.Join(simulator, "libcuda.so.1"), filepath.Join(libraries, "libcublasLt.so.12")),
		)
	})
}

func buildLibrary(path, sourceDir string, flags ...string) error {
	sources, err := filepath.Glob(filepath.Join(sourceDir, "*.cc"))
	if err != nil {
		return err
	}
	compile := testbed.Compiler(append(sources, "-shared", "-s", "-o", path)...)
	compile.Args = append(compile.Args, flags...)
	return testbed.Run(compile)
}
