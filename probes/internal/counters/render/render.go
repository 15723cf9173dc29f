//go:build linux

// Package render opens a GPU's render node, which unlike its card never makes the opener master of the display.
package render

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/counter"
)

// A Node is an open render node.
type Node int

// Minor returns the name under /dev/dri, and in a PCI device's folder drm, that has this prefix, or "".
func Minor(device, prefix string) string {
	entries, _ := os.ReadDir(filepath.Join(device, "drm")) // then there is none
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			return entry.Name()
		}
	}
	return ""
}

// Open opens the node of the PCI device with this folder. The caller must Close it.
func Open(device string) (Node, error) {
	name := Minor(device, "renderD")
	if name == "" {
		return 0, fmt.Errorf("sysfs shows no render node of %s", filepath.Base(device))
	}
	path := "/dev/dri/" + name
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		return Node(fd), nil
	}
	problem := &counter.Problem{Code: "no_render_node", Message: fmt.Sprintf("the counters of %s need %s: %v", filepath.Base(device), path, err)}
	if errors.Is(err, os.ErrPermission) {
		problem.Code, problem.Cure = "needs_root", "run gtrace as root, with sudo"
	} else if errors.Is(err, os.ErrNotExist) {
		problem.Cure = "in a container, pass /dev/dri in"
	}
	return 0, problem
}

// Ioctl repeats a call that was interrupted, as DRM asks.
func (n Node) Ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		switch result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(n), request, uintptr(argument)); errno {
		case 0:
			return int(result), nil
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}

// Close closes the node.
func (n Node) Close() { unix.Close(int(n)) }
