package elffile

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxCompressedSection bounds the sections that cannot be mapped and must be unpacked into memory.
const maxCompressedSection = 64 << 20

// ErrNoDWARF says that a file has no debug information.
var ErrNoDWARF = errors.New("no debug information")

// WithStructs finds the named structs in the compilation units whose file name holds unit, and
// hands them to use. They are valid only during that call, whose results do not count if there is an error.
//
// The sections are mapped, so that only the parts that are read take memory.
func (f *File) WithStructs(unit string, names []string, use func(Structs)) (err error) {
	// The file's owner can truncate it under the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer recoverAs(&err)
	sections := mappedSections{file: f}
	defer sections.unmap()

	data, units, err := sections.dwarf()
	if err != nil {
		return err
	}
	structs, err := findStructs(data, units, unit, names)
	if err == nil {
		use(structs)
		// Whatever use asked for after the deadline seemed to be absent.
		err = checkDeadline(structs.deadline)
	}
	if err != nil {
		return fmt.Errorf("read debug information: %w", err)
	}
	return nil
}

func findStructs(data *dwarf.Data, units []dwarf.Offset, unit string, names []string) (Structs, error) {
	structs := Structs{data: data, offsets: map[string]dwarf.Offset{}, deadline: time.Now().Add(maxSearch)}
	missing := map[string]bool{}
	for _, name := range names {
		missing[name] = true
	}
	for ; len(units) > 0 && len(missing) > 0; units = units[1:] {
		root, err := structs.entryAt(units[0])
		if err != nil {
			return structs, err
		}
		if name, _ := root.Val(dwarf.AttrName).(string); root.Tag != dwarf.TagCompileUnit || !strings.Contains(name, unit) {
			continue
		}
		_, err = structs.findChild(units[0], func(e *dwarf.Entry) bool {
			if name, _ := e.Val(dwarf.AttrName).(string); e.Tag == dwarf.TagStructType && missing[name] && e.Children {
				structs.offsets[name] = e.Offset
				delete(missing, name)
			}
			return len(missing) == 0
		})
		if err != nil {
			return structs, err
		}
	}
	return structs, nil
}

type mappedSections struct {
	file     *File
	mappings [][]byte
}

func (m *mappedSections) dwarf() (_ *dwarf.Data, units []dwarf.Offset, err error) {
	contents := map[string][]byte{}
	for _, name := range []string{"abbrev", "info", "str", "line_str", "str_offsets", "addr", "rnglists"} {
		if contents[name], err = m.section(".debug_" + name); err != nil {
			return nil, nil, fmt.Errorf("read .debug_%s: %w", name, err)
		}
	}
	if len(contents["info"]) == 0 {
		return nil, nil, ErrNoDWARF
	}
	if units, err = checkUnits(contents["info"], contents["abbrev"]); err != nil {
		return nil, nil, fmt.Errorf("read debug information: %w", err)
	}
	data, err := dwarf.New(contents["abbrev"], nil, nil, contents["info"], nil, nil, nil, contents["str"])
	if err != nil {
		return nil, nil, fmt.Errorf("read debug information: %w", err)
	}
	for name, content := range contents {
		if err := data.AddSection(".debug_"+name, content); err != nil {
			return nil, nil, fmt.Errorf("read .debug_%s: %w", name, err)
		}
	}
	return data, units, nil
}

func (m *mappedSections) section(name string) ([]byte, error) {
	s := m.file.elf.Section(name)
	switch {
	case s == nil || s.Type == elf.SHT_NOBITS || s.Size == 0:
		return nil, nil
	case s.Flags&elf.SHF_COMPRESSED != 0 && s.Size > maxCompressedSection:
		return nil, fmt.Errorf("it unpacks to %d bytes, over the limit of %d", s.Size, maxCompressedSection)
	case s.Flags&elf.SHF_COMPRESSED != 0:
		return s.Data()
	case s.Size > math.MaxUint32:
		return nil, errors.New("it has more than 4 GB")
	}
	slack := s.Offset % uint64(os.Getpagesize())
	mapping, err := unix.Mmap(int(m.file.os.Fd()), int64(s.Offset-slack), int(s.Size+slack), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	m.mappings = append(m.mappings, mapping)
	return mapping[slack:], nil
}

func (m *mappedSections) unmap() {
	for _, mapping := range m.mappings {
		_ = unix.Munmap(mapping) // fails only for a range that is not mapped
	}
}
