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
var ErrNoKernel = errors.New("the kernels come from the package lists of Debian 12 on amd64")

// A Series is one of Debian 12's lines of kernels.
type Series string

// Only the newer has uprobe_multi, and returns from a probe through a system call.
const (
	Linux61  Series = "6.1"
	Linux612 Series = "6.12"
)

var metaPackages = map[Series]string{Linux61: "linux-image-cloud-amd64", Linux612: "linux-image-6.12-cloud-amd64"}

// DebianKernel returns the path of a kernel. The first call downloads it into the test bed's cache.
func DebianKernel(series Series) (string, error) {
	script := getImage
	if series == Linux61 {
		script += getHeaders
	}
	dir, err := download(series, script)
	return filepath.Join(dir, "vmlinuz"), err
}

const (
	getImage = `apt-get download -qq "$0"
		dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x ./boot
		mv boot/vmlinuz-* vmlinuz
		rm -r boot ./*.deb`
	// The headers come along with the kernel, since a module fits only one build.
	getHeaders = `
		release=${0#linux-image-}
		apt-get download -qq "linux-headers-$release" "linux-headers-${release%-cloud-amd64}-common" linux-kbuild-6.1
		for package in ./*.deb; do dpkg-deb -x "$package" .; done
		rm ./*.deb`
)

func download(series Series, script string) (dir string, err error) {
	return testbed.Cached("linux-"+string(series), script, func(dir string) error {
		name, err := findPackage(series)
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
func findPackage(series Series) (string, error) {
	imagePackage := regexp.MustCompile(`linux-image-` + regexp.QuoteMeta(string(series)) + `\.\d\S*-cloud-amd64`)
	lookUp := func() []byte {
		dependencies, _ := exec.Command("apt-cache", "depends", metaPackages[series]).Output() // there may be no apt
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
