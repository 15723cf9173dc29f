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
	dir, err := debianPackages()
	return filepath.Join(dir, "vmlinuz"), err
}

// debianPackages gets the headers along with the kernel, since a module fits only one build.
func debianPackages() (dir string, err error) {
	const script = `release=${0#linux-image-}
		apt-get download -qq "$0" "linux-headers-$release" "linux-headers-${release%-cloud-amd64}-common" linux-kbuild-6.1
		dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x ./boot
		for package in linux-headers-*.deb linux-kbuild-*.deb; do dpkg-deb -x "$package" .; done
		mv boot/vmlinuz-* vmlinuz
		rm -r boot ./*.deb`
	return testbed.Cached("linux", script, func(dir string) error {
		name, err := findPackage()
		if err != nil {
			return err
		}
		if err := shell(dir, script, name); err != nil {
			return fmt.Errorf("get %s: %w; apt-get update may cure that", name, err)
		}
		return nil
	})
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
