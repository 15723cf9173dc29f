//go:build linux && amd64

package inject

import (
	"encoding/binary"
	"path/filepath"
	"sort"

	"github.com/gtrace/gtrace/probes/internal/procmaps"
)

const (
	pageSize = 4096
	// maxCachedPages bounds what a layout keeps of the process's constants.
	maxCachedPages = 4096
)

type mapping struct {
	start, end uint64
	path       string
	isCode     bool
	// header is where the start of the file is mapped.
	header uint64
}

func (m mapping) name() string { return filepath.Base(m.path) }

// A layout is a process's mappings at one time, and what has been read of the files among them.
// All of that comes from its memory, so that no file of the job's is opened.
type layout struct {
	*process
	mappings []mapping
	modules  map[uint64]*module // by header; nil for what is no ELF file
	pages    map[uint64][]byte
}

func (p *process) layout() (*layout, error) {
	all, err := procmaps.Read(p.pid)
	if err != nil {
		return nil, err
	}
	l := &layout{process: p, modules: map[uint64]*module{}, pages: map[uint64][]byte{}}
	var first procmaps.Entry
	for _, e := range all {
		if !e.Private {
			continue
		}
		m := mapping{start: e.Start, end: e.End, path: e.Path}
		// Several segments of a small file can be at offset 0. The first is the one with the header.
		if e.Device == first.Device && e.Inode == first.Inode && e.Path == first.Path {
			m.header = first.Start
		} else if e.Path != "" && e.Offset == 0 {
			first, m.header = e, e.Start
		}
		m.isCode = m.header != 0 && e.Executable
		l.mappings = append(l.mappings, m)
	}
	return l, nil
}

func (l *layout) mappingAt(address uint64) (mapping, bool) {
	i := sort.Search(len(l.mappings), func(i int) bool { return l.mappings[i].end > address })
	if i == len(l.mappings) || address < l.mappings[i].start {
		return mapping{}, false
	}
	return l.mappings[i], true
}

// moduleAt returns the file whose code holds an address, or nil.
func (l *layout) moduleAt(address uint64) *module {
	m, _ := l.mappingAt(address)
	if !m.isCode {
		return nil
	}
	if _, known := l.modules[m.header]; !known {
		l.modules[m.header] = readModule(l, m)
	}
	return l.modules[m.header]
}

// constant returns bytes that the process does not change. What cannot be read is zero.
func (l *layout) constant(address uint64, size int) []byte {
	data := make([]byte, size)
	for done := 0; done < size; {
		at := address + uint64(done)
		start := at &^ (pageSize - 1)
		page, known := l.pages[start]
		if !known {
			if len(l.pages) == maxCachedPages {
				clear(l.pages)
			}
			page = make([]byte, pageSize)
			_ = l.read(start, page)
			l.pages[start] = page
		}
		done += copy(data[done:], page[at-start:])
	}
	return data
}

func (l *layout) constant32(address uint64) uint32 {
	return binary.LittleEndian.Uint32(l.constant(address, 4))
}

// decode fills a struct of a fixed size.
func (l *layout) decode(address uint64, to any) {
	_, _ = binary.Decode(l.constant(address, binary.Size(to)), binary.LittleEndian, to) // the size fits
}
