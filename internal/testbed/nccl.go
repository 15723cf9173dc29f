package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// DefaultNCCL is the version that tests use unless GTRACE_TEST_NCCL names others.
const DefaultNCCL = "2.29.3"

// ncclBuild pins a release to one of conda-forge's builds, which differ in layout and CUDA version.
type ncclBuild struct {
	version   string
	build     string
	cudaMajor int
}

var ncclBuilds = []ncclBuild{
	{"2.14.3", "h0800d71_0", 11},
	{"2.22.3", "hee583db_0", 11},
	{"2.26.2", "ha44e49d_0", 12},
	{"2.27.3", "h03a54cd_0", 11},
	{"2.29.3", "h8340e53_0", 13},
	{"2.32.3", "h4d09622_0", 12},
}

// NCCL is a copy of NVIDIA's libnccl that jobs can load.
type NCCL struct {
	Version string // such as "2.29.3"
	Path    string // the file that a job loads

	original  string // the unstripped file, which the simulator learns the layout from
	cudaMajor int
}

// NCCLVersions returns the versions under test: DefaultNCCL, or what GTRACE_TEST_NCCL holds, which
// is "all" or a comma-separated list.
func NCCLVersions() []string {
	switch chosen := os.Getenv("GTRACE_TEST_NCCL"); chosen {
	case "":
		return []string{DefaultNCCL}
	case "all":
		return allNCCLVersions()
	default:
		return strings.FieldsFunc(chosen, func(r rune) bool { return r == ',' || r == ' ' })
	}
}

func allNCCLVersions() []string {
	var versions []string
	for _, build := range ncclBuilds {
		versions = append(versions, build.version)
	}
	return versions
}

// EachNCCL runs test as a subtest for each version under test.
func EachNCCL(t *testing.T, test func(t *testing.T, nccl NCCL)) {
	t.Helper()
	for _, version := range NCCLVersions() {
		t.Run(version, func(t *testing.T) {
			nccl, err := InstallNCCL(version)
			if err != nil {
				t.Fatal(err)
			}
			test(t, nccl)
		})
	}
}

// InstallNCCL returns the pinned build of a version, and installs it if need be.
func InstallNCCL(version string) (NCCL, error) {
	i := slices.IndexFunc(ncclBuilds, func(build ncclBuild) bool { return build.version == version })
	if i < 0 {
		return NCCL{}, fmt.Errorf("NCCL %s is not in the test bed; choose from %s",
			version, strings.Join(allNCCLVersions(), ", "))
	}
	prefix, err := Conda("nccl-"+version, fmt.Sprintf("nccl=%s.1=%s", version, ncclBuilds[i].build))
	if err != nil {
		return NCCL{}, err
	}
	path := filepath.Join(prefix, "lib", "libnccl.so."+version)
	return NCCL{Version: version, Path: path, original: path, cudaMajor: ncclBuilds[i].cudaMajor}, nil
}

// AtLeast reports whether the version is 2.minor or later.
func (n NCCL) AtLeast(minor int) bool {
	var own int
	_, err := fmt.Sscanf(n.Version, "2.%d", &own)
	return err == nil && own >= minor
}

// AgentTimesChannels reports whether the agent asks this release for its timers. From 2.31, the host code
// loses count at the first call that is not timed.
func (n NCCL) AgentTimesChannels() bool { return n.AtLeast(27) && !n.AtLeast(31) }

// Stripped returns a cached copy that has neither a symbol table nor DWARF.
func (n NCCL) Stripped() (NCCL, error) {
	if err := Need("strip", "binutils"); err != nil {
		return NCCL{}, err
	}
	name := filepath.Base(n.original)
	dir, err := Cached("stripped-"+n.Version, n.original, func(dir string) error {
		return Run(exec.Command("strip", "--strip-all", "-o", filepath.Join(dir, name), n.original))
	})
	if err != nil {
		return NCCL{}, fmt.Errorf("strip NCCL %s: %w", n.Version, err)
	}
	n.Path = filepath.Join(dir, name)
	return n, nil
}

// CopyTo copies the library to path, with mode 0644. The caller may delete or replace that file once
// the job has loaded it.
func (n NCCL) CopyTo(path string) (NCCL, error) {
	source, err := os.Open(n.Path)
	if err != nil {
		return NCCL{}, err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return NCCL{}, err
	}
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return NCCL{}, err
	}
	_, err = io.Copy(target, source)
	n.Path = path
	return n, errors.Join(err, target.Close())
}

// RealDriver returns the path of NVIDIA's own libcuda. With no GPU it loads, and its calls fail.
func RealDriver() (string, error) {
	const version = "595.45.04"
	prefix, err := Conda("driver", "cuda-compat-impl="+version)
	if err != nil {
		return "", err
	}
	return filepath.Join(prefix, "cuda-compat", "libcuda.so."+version), nil
}
