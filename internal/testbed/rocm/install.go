//go:build linux

package rocm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// DefaultVersion is the version that tests use unless GTRACE_TEST_ROCM names others.
const DefaultVersion = "6.3.3"

const debianVersion = "5.2.3"

var allVersions = []string{debianVersion, "6.0.2", DefaultVersion}

// condaPackages lists what each version loads, which is far less than its packages depend on.
var condaPackages = map[string][]string{
	"6.0.2": {"hip-runtime-amd=6.0.2=he02047a_4", "rocr-runtime=6.0.2=h84ce1b7_1", "rocm-comgr=6.0.2",
		"roct-thunk-interface=6.0.2", "libllvm17=17.0.6", "elfutils=0.191", "libxml2=2.13.9", "icu=75.1"},
	"6.3.3": {"hip-runtime-amd=6.3.3=hecca717_2", "rocr-runtime=6.3.3=h8077cac_2", "rocm-comgr=6.3.3",
		"libllvm19=19.1.7", "elfutils=0.194", "libxml2-16=2.15.4", "icu=78.3"},
}

var commonCondaPackages = []string{"libdrm=2.4.129", "libnuma=2.0.18", "libstdcxx=16.2.0", "libgcc=16.2.0",
	"libzlib=1.3.2", "zstd=1.5.7", "liblzma=5.8.3", "bzip2=1.0.8", "libiconv=1.18"}

// ROCm is an installed version of AMD's libraries.
type ROCm struct {
	Version  string // such as "6.3.3"
	HSA, HIP string // the paths of libhsa-runtime64 and libamdhip64
}

// Versions returns the versions under test: DefaultVersion, or what GTRACE_TEST_ROCM holds, which is
// "all" or a comma-separated list.
func Versions() []string {
	switch chosen := os.Getenv("GTRACE_TEST_ROCM"); chosen {
	case "":
		return []string{DefaultVersion}
	case "all":
		return slices.Clone(allVersions)
	default:
		return strings.FieldsFunc(chosen, func(r rune) bool { return r == ',' || r == ' ' })
	}
}

// Each runs test as a subtest for each version under test.
func Each(t *testing.T, test func(t *testing.T, version ROCm)) {
	t.Helper()
	for _, name := range Versions() {
		t.Run(name, func(t *testing.T) {
			version, err := Install(name)
			if err != nil {
				t.Fatal(err)
			}
			test(t, version)
		})
	}
}

// Install returns a version, and installs it if need be.
func Install(version string) (ROCm, error) {
	if version == debianVersion {
		const lib = "/usr/lib/x86_64-linux-gnu/"
		r := ROCm{version, lib + "libhsa-runtime64.so.1.5.0", lib + "libamdhip64.so.5.2.21153"}
		return r, testbed.Need(r.HIP, "libamdhip64-5")
	}
	packages, known := condaPackages[version]
	if !known {
		return ROCm{}, fmt.Errorf("ROCm %s is not in the test bed; choose from %s", version, strings.Join(allVersions, ", "))
	}
	prefix, err := testbed.Conda("rocm-"+version, slices.Concat(packages, commonCondaPackages)...)
	if err != nil {
		return ROCm{}, err
	}
	r := ROCm{Version: version}
	if r.HSA, err = filepath.EvalSymlinks(filepath.Join(prefix, "lib/libhsa-runtime64.so")); err != nil {
		return ROCm{}, err
	}
	r.HIP, err = filepath.EvalSymlinks(filepath.Join(prefix, "lib/libamdhip64.so"))
	return r, err
}

// AtLeast reports whether the version is major.minor or later.
func (r ROCm) AtLeast(major, minor int) bool {
	own := make([]int, 2)
	_, err := fmt.Sscanf(r.Version, "%d.%d", &own[0], &own[1])
	return err == nil && slices.Compare(own, []int{major, minor}) >= 0
}

// Headers returns a folder to include <hsa/hsa.h> and <libdrm/amdgpu.h> from. It serves all versions.
func Headers() (string, error) {
	prefix, err := testbed.Conda("rocm-headers", "rocr-runtime=6.3.3=h8077cac_2", "libdrm=2.4.129")
	if err != nil {
		return "", err
	}
	// <linux/kfd_ioctl.h> includes <drm/drm.h>, which Debian does not have under that name.
	links := map[string]string{"hsa": "hsa", "libdrm": "libdrm", "drm": "libdrm"}
	return testbed.Cached("rocm-include", fmt.Sprint(prefix, links), func(dir string) error {
		for name, target := range links {
			if err := os.Symlink(filepath.Join(prefix, "include", target), filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		return nil
	})
}
