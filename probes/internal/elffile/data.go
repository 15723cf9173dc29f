package elffile

import "debug/elf"

// Variable returns the address of a variable that the file exports.
func (f *File) Variable(name string) (uint64, bool) {
	address, ok := f.Variables(elf.SHT_DYNSYM, name)[name]
	return address, ok
}

// Variables returns the addresses of those that one of the file's symbol tables defines.
func (f *File) Variables(in elf.SectionType, names ...string) map[string]uint64 {
	table, err := f.readSymbols(in, elf.STT_OBJECT)
	if err != nil {
		return nil
	}
	sought, found := map[string]bool{}, Functions{}
	for _, name := range names {
		sought[name] = true
	}
	table.find(sought, found)
	addresses := map[string]uint64{}
	for name, definitions := range found {
		addresses[name] = definitions[0].Address
	}
	return addresses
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

// UnwindIndex returns the address of .eh_frame_hdr.
func (f *File) UnwindIndex() (uint64, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_GNU_EH_FRAME {
			return p.Vaddr, true
		}
	}
	return 0, false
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
