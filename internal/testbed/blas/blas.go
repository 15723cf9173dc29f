//go:build linux

// Package blas builds the jobs that multiply matrices: on NVIDIA's own libraries, which take arguments
// without a GPU and launch nothing, and on stand-ins that launch kernels.
package blas

import (
	"path/filepath"
	"strings"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// CuBLASVersions are the first and the latest releases whose descriptors gtrace reads, and one between.
var CuBLASVersions = []string{"12.0.1.189", "12.6.4.1", "13.3.0.5"}

// RealCuBLAS returns a job that calls each of a release's functions for a product. They all fail.
func RealCuBLAS(version string) (rocm.Options, error) {
	prefix, err := testbed.Conda("cublas-"+version, "libcublas="+version)
	if err != nil {
		return rocm.Options{}, err
	}
	job, err := buildForCUDA("cublas-job", "blas/cublas/*.cc", "-Wl,--unresolved-symbols=ignore-all,-z,lazy")
	major, _, _ := strings.Cut(version, ".")
	return rocm.Options{Command: []string{job, filepath.Join(prefix, "lib", "libcublas.so."+major)}}, err
}

// OnCUDA returns a job that runs a stand-in for cuBLAS on the simulated driver, which keeps its files
// in dir. With shim, a profiler is preloaded in front of it.
func OnCUDA(dir string, shim bool) (rocm.Options, error) {
	simulator, err := testbed.Simulator()
	if err != nil {
		return rocm.Options{}, err
	}
	driver := filepath.Join(simulator, "libcuda.so.1")
	library, err := buildForCUDA("libcublas.so.12", "blas/cuda/library.cc", driver, "-s")
	if err != nil {
		return rocm.Options{}, err
	}
	job, err := buildForCUDA("cuda-gemm-job", "blas/cuda/job.cc", library, driver)
	options := rocm.Options{Command: []string{job}, Env: []string{"SIM_DIR=" + dir}}
	if err != nil || !shim {
		return options, err
	}
	profiler, err := buildForCUDA("libprofiler.so", "blas/cuda/shim.cc")
	options.Env = append(options.Env, "LD_PRELOAD="+profiler)
	return options, err
}

// OnROCm returns a job that runs stand-ins for rocBLAS, hipBLAS and hipBLASLt on AMD's own HIP. hipBLASLt's
// soname ends in ltMajor.
func OnROCm(version rocm.ROCm, ltMajor string) (rocm.Options, error) {
	flags, err := commonFlags()
	if err != nil {
		return rocm.Options{}, err
	}
	var built []string
	for _, program := range [][2]string{
		{"libhipblaslt.so." + ltMajor, "hipblaslt.hip"}, {"librocblas.so.4", "rocblas.hip"}, {"libhipblas.so.2", "hipblas.cc"},
		{"rocm-gemm-job", "job.hip"},
	} {
		path, err := version.Build(rocm.Program{
			Name: program[0], Sources: []string{"blas/rocm/" + program[1]}, Link: built, Flags: append(flags, "-Wno-unused-parameter"),
		})
		if err != nil {
			return rocm.Options{}, err
		}
		built = append(built, path)
	}
	return rocm.Options{ROCm: version, Command: built[len(built)-1:]}, nil
}

// Logged returns the products that a job says it has asked for.
func Logged(job *rocm.Job) (products []string) {
	for line := range strings.SplitSeq(job.Output(), "\n") {
		if product, ok := strings.CutPrefix(line, "gemm "); ok {
			products = append(products, product)
		}
	}
	return products
}

func buildForCUDA(name, sources string, link ...string) (string, error) {
	cuda, err := testbed.CUDAHeaders()
	if err != nil {
		return "", err
	}
	cublas, err := testbed.Conda("cublas-headers", "libcublas-dev=12.9.2.10", "cuda-cccl_linux-64=12.9.27")
	if err != nil {
		return "", err
	}
	flags, err := commonFlags()
	if err != nil {
		return "", err
	}
	flags = append(flags, "-isystem", cuda, "-isystem", filepath.Join(cublas, "targets/x86_64-linux/include"))
	return rocm.Build(rocm.Program{Name: name, Sources: []string{sources}, Flags: flags, Link: link})
}

// commonFlags makes a change to the shared header cause a new build, since it is in no source's folder.
func commonFlags() ([]string, error) {
	digest, err := testbed.Digest(testbed.Testdata("blas", "common"))
	return []string{"-DCOMMON_" + digest}, err
}
