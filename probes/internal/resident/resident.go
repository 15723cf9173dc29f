//go:build linux

// Package resident reads a process's memory without changing how much of it the process uses.
//
// A plain read faults in each page that it touches. So a page is read only if the kernel says that it is
// present, and what an absent one would hold is taken from where the kernel would take it.
package resident

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sort"
	"strings"

	"github.com/gtrace/gtrace/probes/internal/procmaps"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// The bits of an entry in pagemap.
const present, swapped = 1 << 63, 1 << 62

var pageSize = uint64(os.Getpagesize())

// errAbsent is for memory that is not mapped, is swapped out, or is shared and not present.
var errAbsent = errors.New("the memory is not resident")

// A Region is one readable mapping.
type Region struct {
	space.Mapping
	Private, Writable, Anonymous bool
}

// OnGPU reports whether AMD's driver has mapped one of its buffers there. Those have no pages of the
// process's own, and the driver serves a read without mapping any.
func (r Region) OnGPU() bool { return !r.Private && strings.HasPrefix(r.Path, "/dev/dri/renderD") }

// Memory is one process's. It is not safe for concurrent use.
type Memory struct {
	pid           int
	memory, pages *os.File
	regions       []Region
}

// Open opens a process's memory. The caller must Close it.
func Open(pid int) (m *Memory, err error) {
	m = &Memory{pid: pid}
	if m.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", pid)); err == nil {
		if m.pages, err = os.Open(fmt.Sprintf("/proc/%d/pagemap", pid)); err == nil {
			err = m.Refresh()
		}
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close closes its files.
func (m *Memory) Close() {
	m.memory.Close()
	m.pages.Close()
}

// Refresh reads the list of mappings again.
func (m *Memory) Refresh() error {
	all, err := procmaps.Read(m.pid)
	if err != nil {
		return err
	}
	m.regions = nil
	for _, e := range all {
		if e.Readable {
			m.regions = append(m.regions, Region{Mapping: space.MappingOf(m.pid, e), Private: e.Private, Writable: e.Writable, Anonymous: e.Inode == 0})
		}
	}
	return nil
}

// Regions returns the mappings as of the last Refresh, by address. The caller must not change them.
func (m *Memory) Regions() []Region { return m.regions }

// RegionAt returns the mapping that holds an address.
func (m *Memory) RegionAt(address uint64) (Region, bool) {
	i := sort.Search(len(m.regions), func(i int) bool { return m.regions[i].End > address })
	if i == len(m.regions) || address < m.regions[i].Start {
		return Region{}, false
	}
	return m.regions[i], true
}

// ReadAt reads up to the first byte that cannot be had.
func (m *Memory) ReadAt(to []byte, address int64) (n int, err error) {
	for n < len(to) {
		at := uint64(address) + uint64(n)
		r, ok := m.RegionAt(at)
		if !ok {
			return n, errAbsent
		}
		more, err := m.readIn(r, to[n:][:min(uint64(len(to)-n), r.End-at)], at)
		if n += more; err != nil {
			return n, err
		}
	}
	return n, nil
}

func (m *Memory) readIn(r Region, to []byte, address uint64) (n int, err error) {
	if r.OnGPU() {
		return m.memory.ReadAt(to, int64(address))
	}
	err = m.runs(address, address+uint64(len(to)), func(start, end, state uint64) (err error) {
		part := to[start-address : end-address]
		switch {
		case state == present && (r.Private || !strings.HasPrefix(r.Path, "/dev/") || isSharedMemory(r.Path)):
			_, err = m.memory.ReadAt(part, int64(start))
		case state != 0 || !r.Private:
			err = errAbsent
		case r.Anonymous:
			clear(part)
		default:
			err = readFile(r, part, start)
		}
		if err == nil {
			n += len(part)
		}
		return err
	})
	return n, err
}

func isSharedMemory(path string) bool {
	return strings.HasPrefix(path, "/dev/shm/") || strings.HasPrefix(path, "/dev/zero")
}

func readFile(r Region, to []byte, address uint64) error {
	file, err := r.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	n, err := file.ReadAt(to, int64(r.OffsetOf(address)))
	if n == 0 {
		return err
	}
	clear(to[n:]) // the rest of a file's last page
	return nil
}

// runs hands over each stretch whose pages are all present, all swapped, or all neither.
func (m *Memory) runs(start, end uint64, take func(start, end, state uint64) error) error {
	const entrySize = 8
	first := start / pageSize
	entries := make([]byte, ((end-1)/pageSize-first+1)*entrySize)
	if _, err := m.pages.ReadAt(entries, int64(first*entrySize)); err != nil {
		return err
	}
	state := func(address uint64) uint64 {
		return binary.NativeEndian.Uint64(entries[(address/pageSize-first)*entrySize:]) & (present | swapped)
	}
	for start < end {
		next := start&^(pageSize-1) + pageSize
		for next < end && state(next) == state(start) {
			next += pageSize
		}
		if err := take(start, min(next, end), state(start)); err != nil {
			return err
		}
		start = next
	}
	return nil
}

// Uint returns a little-endian number of up to eight bytes.
func (m *Memory) Uint(address uint64, size int) (uint64, bool) {
	var word [8]byte
	_, err := m.ReadAt(word[:size], int64(address))
	return binary.LittleEndian.Uint64(word[:]), err == nil
}

// Word returns the eight bytes at an address, or 0.
func (m *Memory) Word(address uint64) uint64 {
	if word, ok := m.Uint(address, 8); ok {
		return word
	}
	return 0
}
