//go:build linux && amd64

package inject

import (
	"debug/elf"
	"slices"
)

// maxEntries bounds each walk of a table that the process could have overwritten.
const maxEntries = 1024

// A module is an ELF file as a process has loaded it.
type module struct {
	layout  *layout
	name    string
	isGlibc bool
	bias    uint64
	// These are addresses, or 0.
	unwindIndex, symbols, names, gnuHash, sysvHash uint64
}

func readModule(l *layout, m mapping) *module {
	var header elf.Header64
	l.decode(m.header, &header)
	if string(header.Ident[:len(elf.ELFMAG)]) != elf.ELFMAG || elf.Machine(header.Machine) != machine ||
		elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return nil
	}
	segments := make([]elf.Prog64, min(header.Phnum, maxEntries))
	l.decode(m.header+header.Phoff, segments)
	first := slices.IndexFunc(segments, func(s elf.Prog64) bool { return elf.ProgType(s.Type) == elf.PT_LOAD })
	if first < 0 {
		return nil
	}
	loaded := &module{layout: l, name: m.name(), isGlibc: glibcName.MatchString(m.name()), bias: m.header - segments[first].Vaddr + segments[first].Off}
	for _, s := range segments {
		switch elf.ProgType(s.Type) {
		case elf.PT_GNU_EH_FRAME:
			loaded.unwindIndex = loaded.bias + s.Vaddr
		case elf.PT_DYNAMIC:
			loaded.readDynamic(s)
		}
	}
	return loaded
}

func (m *module) readDynamic(segment elf.Prog64) {
	const entrySize = 16
	entries := make([]elf.Dyn64, min(segment.Filesz/entrySize, maxEntries))
	m.layout.decode(m.bias+segment.Vaddr, entries)
	tables := map[elf.DynTag]*uint64{
		elf.DT_SYMTAB: &m.symbols, elf.DT_STRTAB: &m.names, elf.DT_GNU_HASH: &m.gnuHash, elf.DT_HASH: &m.sysvHash,
	}
	for _, entry := range entries {
		if table := tables[elf.DynTag(entry.Tag)]; table != nil {
			// The loader adds the bias in place, unless the section is read-only.
			if *table = entry.Val; entry.Val < m.bias {
				*table += m.bias
			}
		}
	}
}

// functions returns the address of each version of a function that the module exports.
func (m *module) functions(name string) (addresses []uint64) {
	for _, index := range m.chain(name) {
		var symbol elf.Sym64
		m.layout.decode(m.symbols+uint64(index)*elf.Sym64Size, &symbol)
		if elf.SectionIndex(symbol.Shndx) != elf.SHN_UNDEF && elf.ST_TYPE(symbol.Info) == elf.STT_FUNC &&
			string(m.layout.constant(m.names+uint64(symbol.Name), len(name)+1)) == name+"\x00" {
			addresses = append(addresses, m.bias+symbol.Value)
		}
	}
	return addresses
}

func (m *module) exports(name string) bool { return len(m.functions(name)) > 0 }

// chain returns the symbols that share a name's bucket in the module's hash table.
func (m *module) chain(name string) (indexes []uint32) {
	word := func(table uint64, i uint32) uint32 { return m.layout.constant32(table + 4*uint64(i)) }
	switch {
	case m.gnuHash != 0 && word(m.gnuHash, 0) != 0:
		hash := uint32(5381)
		for _, c := range []byte(name) {
			hash = hash*33 + uint32(c)
		}
		count, first, buckets := word(m.gnuHash, 0), word(m.gnuHash, 1), 4+2*word(m.gnuHash, 2)
		for i := word(m.gnuHash, buckets+hash%count); i != 0 && len(indexes) < maxEntries; i++ {
			indexes = append(indexes, i)
			if word(m.gnuHash, buckets+count+i-first)&1 != 0 {
				break
			}
		}
	case m.sysvHash != 0 && word(m.sysvHash, 0) != 0:
		var hash uint32
		for _, c := range []byte(name) {
			hash = hash<<4 + uint32(c)
			hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
		}
		count := word(m.sysvHash, 0)
		for i := word(m.sysvHash, 2+hash%count); i != 0 && len(indexes) < maxEntries; i = word(m.sysvHash, 2+count+i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
