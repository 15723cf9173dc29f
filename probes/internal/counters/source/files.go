//go:build linux

package source

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Device returns the folder of a PCI device.
func (m Machine) Device(address string) string {
	return filepath.Join(m.Sysfs, "bus/pci/devices", address)
}

// Text returns an attribute of sysfs without its newline, or "".
func Text(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...)) // most attributes are optional
	return strings.TrimSpace(string(content))
}

// Number returns an attribute that is decimal, or hexadecimal after 0x.
func Number(path ...string) (uint64, bool) {
	n, err := strconv.ParseUint(Text(path...), 0, 64)
	return n, err == nil
}

// Link returns the last part of where a link leads, or "".
func Link(path ...string) string {
	target, err := os.Readlink(filepath.Join(path...))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// Processes returns, in order, those that are wanted among the folders that pids name.
func (m Machine) Processes(folder string) (pids []int) {
	if m.PIDs != nil {
		return m.PIDs()
	}
	entries, _ := os.ReadDir(folder) // then there are none
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}
