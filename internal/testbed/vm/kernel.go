package vm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
)

// ErrNoKernel says that this machine's package lists do not offer the kernel.
var ErrNoKernel = errors.New("the 6.1 kernel comes from the package lists of Debian 12 on amd64")

var imagePackage = regexp.MustCompile(`linux-image-6\.1\.[\d.-]+-cloud-amd64`)

// DebianKernel returns the path of Debian 12's Linux 6.1, which has no uprobe_multi. The first call
// downloads it into the test bed's cache.
func DebianKernel() (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	kernel := filepath.Join(cache, "vmlinuz-6.1")
	if _, err := os.Stat(kernel); err == nil {
		return kernel, nil
	}
	name, err := findPackage()
	if err != nil {
		return "", err
	}
	if err := download(name, kernel); err != nil {
		return "", fmt.Errorf("get %s: %w; apt-get update may cure that", name, err)
	}
	return kernel, nil
}

func cacheDir() (dir string, err error) {
	if dir = os.Getenv("GTRACE_CACHE"); dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return "", fmt.Errorf("find a cache folder: %w; set GTRACE_CACHE", err)
		}
		dir = filepath.Join(dir, "gtrace")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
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

func download(name, kernel string) error {
	dir, err := os.MkdirTemp(filepath.Dir(kernel), "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	const script = `apt-get download -qq "$0" && dpkg-deb --fsys-tarfile ./*.deb | tar -x ./boot && mv boot/vmlinuz-* "$1"`
	return shell(dir, script, name, kernel)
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
