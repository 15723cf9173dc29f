// Package elffile reads the symbols, code and struct layouts of a traced job's files.
//
// The files run to gigabytes and belong to another user, so tables are streamed rather than
// loaded, sizes are bounded, and a malformed file gives an error and no panic.
package elffile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// maxFunctionSize bounds how much of a function Code reads.
const maxFunctionSize = 1 << 18

// A File is an ELF file for this processor. It does not own the *os.File that it reads.
type File struct {
	os  *os.File
	elf *elf.File
}

// ErrForeign says that a file is no 64-bit little-endian ELF file, and so of no interest.
var ErrForeign = errors.New("not a 64-bit ELF file")

// New reads the file's headers.
func New(file *os.File) (f *File, err error) {
	defer recoverAs(&err)
	var ident [elf.EI_NIDENT]byte
	if _, err := file.ReadAt(ident[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(ident[:len(elf.ELFMAG)]) != elf.ELFMAG || elf.Class(ident[elf.EI_CLASS]) != elf.ELFCLASS64 ||
		elf.Data(ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, ErrForeign
	}
	if err := checkHeaders(file); err != nil {
		return nil, fmt.Errorf("read ELF headers: %w", err)
	}
	parsed, err := elf.NewFile(file)
	if err != nil {
		return nil, fmt.Errorf("read ELF headers: %w", err)
	}
	return &File{os: file, elf: parsed}, nil
}

// recoverAs turns a panic into an error. The standard library's ELF and DWARF readers are not
// hardened against malformed input.
func recoverAs(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("malformed file: %v", r)
	}
}

// Offset returns where in the file the code at an address is.
func (f *File) Offset(address uint64) (uint64, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && address-p.Vaddr < p.Filesz {
			return address - p.Vaddr + p.Off, true
		}
	}
	return 0, false
}

// Address is the inverse of Offset.
func (f *File) Address(offset uint64) (uint64, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}

// Code returns a function's instructions.
func (f *File) Code(function Function) ([]byte, error) {
	offset, ok := f.Offset(function.Address)
	if !ok {
		return nil, fmt.Errorf("address %#x is in no code segment", function.Address)
	}
	// An assembler may give a function no size. Its first byte is still there.
	code := make([]byte, min(max(function.Size, 1), maxFunctionSize))
	if _, err := f.os.ReadAt(code, int64(offset)); err != nil {
		return nil, fmt.Errorf("read code at %#x: %w", function.Address, err)
	}
	return code, nil
}

// SOName returns the name under which a shared library asks to be loaded, or "".
func (f *File) SOName() string {
	const maxDynamicSize, entrySize = 1 << 20, 16
	dynamic := f.elf.SectionByType(elf.SHT_DYNAMIC)
	if dynamic == nil || int(dynamic.Link) >= len(f.elf.Sections) {
		return ""
	}
	tags, _ := io.ReadAll(io.LimitReader(f.raw(dynamic), maxDynamicSize)) // what could be read is searched
	for ; len(tags) >= entrySize; tags = tags[entrySize:] {
		if binary.LittleEndian.Uint64(tags) == uint64(elf.DT_SONAME) {
			return nameAt(f.raw(f.elf.Sections[dynamic.Link]), binary.LittleEndian.Uint32(tags[8:]))
		}
	}
	return ""
}
