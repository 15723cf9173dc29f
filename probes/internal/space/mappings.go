//go:build linux

// Package space reads a live process's address space: which files it runs, and what its addresses
// are called.
package space

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sort"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/procmaps"
)

// A Mapping is part of a file in a process's memory.
type Mapping struct {
	PID                int
	Start, End, Offset uint64
	// Path is for people. It may lead to no file, or to another, in gtrace's mount namespace.
	Path string
	// Key tells files apart among one process's mappings.
	Key        MappingKey
	executable bool
	writable   bool
}

// A MappingKey is a device and an inode, as the process's list of mappings gives them.
type MappingKey struct{ Device, Inode uint64 }

// Mappings are sorted by address.
type Mappings []Mapping

// CodeMappings returns the executable mappings of files.
func CodeMappings(pid int) (Mappings, error) {
	all, err := fileMappings(pid)
	return all.code(), err
}

func fileMappings(pid int) (mappings Mappings, _ error) {
	all, err := procmaps.Read(pid)
	for _, e := range all {
		// Shared mappings hold data or device memory, and take no uprobes.
		if e.Inode != 0 && e.Private {
			mappings = append(mappings, MappingOf(pid, e))
		}
	}
	return mappings, err
}

// MappingOf returns an entry of a process's list as a Mapping.
func MappingOf(pid int, e procmaps.Entry) Mapping {
	return Mapping{
		PID: pid, Start: e.Start, End: e.End, Offset: e.Offset, Path: e.Path, Key: MappingKey{e.Device, e.Inode},
		executable: e.Executable, writable: e.Writable,
	}
}

func (ms Mappings) code() Mappings {
	var code Mappings
	for _, m := range ms {
		if m.executable {
			code = append(code, m)
		}
	}
	return code
}

// At returns the mapping that holds an address.
func (ms Mappings) At(address uint64) (Mapping, bool) {
	i := sort.Search(len(ms), func(i int) bool { return ms[i].End > address })
	if i == len(ms) || address < ms[i].Start {
		return Mapping{}, false
	}
	return ms[i], true
}

// OffsetOf returns the place in the file of an address in the mapping.
func (m Mapping) OffsetOf(address uint64) uint64 { return address - m.Start + m.Offset }

// Name returns the file's name without its folder.
func (m Mapping) Name() string { return filepath.Base(m.Path) }

// link leads to the mapped file itself, be it deleted, replaced or in another mount namespace.
func (m Mapping) link() string { return fmt.Sprintf("/proc/%d/map_files/%x-%x", m.PID, m.Start, m.End) }

// errNotRegular is for devices, which opening could disturb.
var errNotRegular = errors.New("not a regular file")

// An identity tells files apart across processes, and changes when a file is rewritten.
type identity struct {
	device, inode uint64
	size          int64
	modified      syscall.Timespec
}

func identify(info os.FileInfo, err error) (identity, error) {
	if err != nil {
		return identity{}, err
	}
	if !info.Mode().IsRegular() {
		return identity{}, errNotRegular
	}
	stat := info.Sys().(*syscall.Stat_t)
	return identity{stat.Dev, stat.Ino, stat.Size, stat.Mtim}, nil
}

// Open opens the mapped file.
func (m Mapping) Open() (*os.File, error) {
	// The job can map something else there at any moment. So the file is first pinned without being
	// opened, and opened only once it is known to be a regular one.
	pinned, err := os.OpenFile(m.link(), unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer pinned.Close()
	if _, err := identify(pinned.Stat()); err != nil {
		return nil, err
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", pinned.Fd()))
}
