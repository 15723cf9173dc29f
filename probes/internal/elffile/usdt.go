package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
)

// A Semaphore is the 16-bit counter of a USDT site.
type Semaphore struct{ Address, Offset uint64 }

// Semaphore returns that of a USDT site, if it has one that the kernel can raise.
func (f *File) Semaphore(provider, name string) (Semaphore, bool) {
	const maxNotesSize, addressesSize = 1 << 20, 24
	section := f.elf.Section(".note.stapsdt")
	if section == nil {
		return Semaphore{}, false
	}
	notes, _ := io.ReadAll(io.LimitReader(f.raw(section), maxNotesSize)) // what could be read is searched
	for len(notes) > 0 {
		var site []byte
		site, notes = nextUSDTNote(notes)
		if len(site) < addressesSize || !bytes.HasPrefix(site[addressesSize:], []byte(provider+"\x00"+name+"\x00")) {
			continue
		}
		base, address := binary.LittleEndian.Uint64(site[8:]), binary.LittleEndian.Uint64(site[16:])
		if address == 0 {
			continue
		}
		// A tool that moves a file's sections leaves its notes as they were.
		if moved := f.elf.Section(".stapsdt.base"); moved != nil && base != 0 {
			address += moved.Addr - base
		}
		for _, p := range f.elf.Progs {
			if p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 && address-p.Vaddr < p.Filesz {
				return Semaphore{Address: address, Offset: address - p.Vaddr + p.Off}, true
			}
		}
	}
	return Semaphore{}, false
}

// nextUSDTNote returns the first note's contents, or nil if it is of another sort.
func nextUSDTNote(notes []byte) (contents, rest []byte) {
	const headerSize, usdtType, owner = 12, 3, "stapsdt\x00"
	if len(notes) < headerSize {
		return nil, nil
	}
	word := func(i int) int { return int(binary.LittleEndian.Uint32(notes[4*i:])) }
	padded := func(size int) int { return (size + 3) &^ 3 }
	start := headerSize + padded(word(0))
	if start+word(1) > len(notes) {
		return nil, nil
	}
	if word(2) == usdtType && string(notes[headerSize:start]) == owner {
		contents = notes[start : start+word(1)]
	}
	return contents, notes[min(start+padded(word(1)), len(notes)):]
}
