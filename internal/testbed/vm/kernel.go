package vm

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/gtrace/gtrace/internal/testbed"
)

// ErrNoKernel says that this machine's package lists do not offer the kernel.
var ErrNoKernel = errors.New("the 6.1 kernel comes from the package lists of Debian 12 on amd64")

var imagePackage = regexp.MustCompile(`linux-image-6\.1\.[\d.-]+-cloud-amd64`)

// DebianKernel returns the path of Debian 12's Linux 6.1, which has no uprobe_multi. The first call
// downloads it into the test bed's cache.
func DebianKernel() (string, error) {
	dir, err := testbed.Cached("linux", "6.1", func(dir string) error {
		name, err := findPackage()
		if err != nil {
			return err
		}
		const script = `apt-get download -qq "$0" && dpkg-deb --fsys-tarfile ./*.deb | tar -x ./boot && mv boot/vmlinuz-* vmlinuz && rm -r boot ./*.deb`
		if err := shell(dir, script, name); err != nil {
			return fmt.Errorf("get %s: %w; apt-get update may cure that", name, err)
		}
		return nil
	})
	return filepath.Join(dir, "vmlinuz"), err
}

// findPackage names the current build, since Debian withdraws older ones.
func findPackage() (string, error) {
	lookUp := func() []byte {
		dependencies, _ := exec.Command("apt-cache", "depends", "linux-image-cloud-amd64").Output() // there may be no apt
		return imagePackage.Find(dependencies)
	}
	name := lookUp()
	// A fresh container has no package lists.
	if name == nil && exec.Command("apt-get", "update", "-qq").Run() == nil {
		name = lookUp()
	}
	if name == nil || runtime.GOARCH != "amd64" {
		return "", ErrNoKernel
	}
	return string(name), nil
}

// shell runs a script in a folder, and shows its output only in an error.
func shell(dir, script string, arguments ...string) error {
	command := exec.Command("sh", append([]string{"-ec", script}, arguments...)...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, bytes.TrimSpace(output))
	}
	return nil
}
