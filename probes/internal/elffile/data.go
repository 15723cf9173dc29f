package elffile

import "debug/elf"

// Variable returns the address of a variable that the file exports.
func (f *File) Variable(name string) (uint64, bool) {
	table, err := f.readSymbols(elf.SHT_DYNSYM, elf.STT_OBJECT)
	if err != nil {
		return 0, false
	}
	found := Functions{}
	if table.find(map[string]bool{name: true}, found); len(found[name]) == 0 {
		return 0, false
	}
	return found[name][0].Address, true
}

// Data returns the start and the end of each writable segment.
func (f *File) Data() (segments [][2]uint64) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 {
			segments = append(segments, [2]uint64{p.Vaddr, p.Vaddr + p.Memsz})
		}
	}
	return segments
}

// Bias returns what a process adds to the file's addresses, given where it has mapped some of the
// code. A mapping starts at a page, which may be before its segment.
func (f *File) Bias(mappedAt, offset, size uint64) (uint64, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < offset+size && offset < p.Off+p.Filesz {
			return mappedAt - offset + p.Off - p.Vaddr, true
		}
	}
	return 0, false
}

// FunctionAt returns a function of which only the offset is known. It is taken to be as long as
// any that gtrace probes, since the jumps of those after it can only rule out a place for a probe.
func (f *File) FunctionAt(offset uint64) (Function, bool) {
	const assumedSize = 16 << 10
	for _, p := range f.elf.Progs {
		if within := offset - p.Off; p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && within < p.Filesz {
			return Function{Address: p.Vaddr + within, Size: min(assumedSize, p.Filesz-within)}, true
		}
	}
	return Function{}, false
}

// VariableAddress is Address for what is not code.
func (f *File) VariableAddress(offset uint64) (uint64, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X == 0 && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}
