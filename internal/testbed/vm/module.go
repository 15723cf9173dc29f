package vm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gtrace/gtrace/internal/testbed"
)

// BuildModules builds what the Kbuild file in a folder lists, for Linux61, and returns the
// paths of the modules. They are for a Guest only.
func BuildModules(sources string) ([]string, error) {
	kernel, err := DebianKernel(Linux61)
	if err != nil {
		return nil, err
	}
	linux := filepath.Dir(kernel)
	digest, err := testbed.Digest(sources)
	if err != nil {
		return nil, err
	}
	headers, _ := filepath.Glob(filepath.Join(linux, "usr/src/*")) // their names hold the kernel's build
	dir, err := testbed.Cached("modules", fmt.Sprint(digest, headers), func(dir string) error {
		if err := errors.Join(testbed.Need("gcc-12", "gcc-12"), testbed.Need("make", "make"), os.CopyFS(dir, os.DirFS(sources))); err != nil {
			return err
		}
		// The build's own Makefile would look for the common one under /usr/src.
		return shell(dir, `make -C "$0"/usr/src/*-common O="$(echo "$0"/usr/src/*-amd64)" M="$PWD" modules`, linux)
	})
	if err != nil {
		return nil, fmt.Errorf("build the modules in %s: %w", sources, err)
	}
	return filepath.Glob(filepath.Join(dir, "*.ko"))
}
