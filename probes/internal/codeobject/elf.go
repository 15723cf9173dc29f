package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"math"
)

// maxImageSize lets an offset in an image fit 32 bits.
const maxImageSize = math.MaxUint32

var errMalformed = errors.New("it is no well-formed code object")

// An arrangement says where an ELF file's segments lie.
type arrangement bool

const (
	asLoaded arrangement = true  // at their addresses
	asStored arrangement = false // at their offsets
)

// An elfFile is read through its program headers alone, since a loaded image has no sections. That
// rules out debug/elf's reader.
type elfFile struct {
	source      io.ReaderAt
	arrangement arrangement
	segments    []elf.Prog64
	imageSize   uint64
	dynamic     map[elf.DynTag]uint64
}

func openELF(source io.ReaderAt, a arrangement) (*elfFile, error) {
	const maxPrograms, maxDynamicSize = 64, 4096
	f := &elfFile{source: source, arrangement: a, dynamic: map[elf.DynTag]uint64{}}
	var header elf.Header64
	if err := f.decodeAt(0, &header); err != nil {
		return nil, err
	}
	if string(header.Ident[:len(elf.ELFMAG)]) != elf.ELFMAG || elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 ||
		elf.Machine(header.Machine) != elf.EM_AMDGPU || header.Phnum > maxPrograms || header.Phoff > maxImageSize {
		return nil, errMalformed
	}
	programs := make([]elf.Prog64, header.Phnum)
	if err := f.decodeAt(header.Phoff, programs); err != nil {
		return nil, err
	}
	var dynamic elf.Prog64
	for _, p := range programs {
		switch elf.ProgType(p.Type) {
		case elf.PT_DYNAMIC:
			dynamic = p
		case elf.PT_LOAD:
			if p.Vaddr > maxImageSize || p.Memsz > maxImageSize-p.Vaddr || p.Filesz > p.Memsz || p.Off > maxImageSize {
				return nil, errMalformed
			}
			f.segments = append(f.segments, p)
			f.imageSize = max(f.imageSize, p.Vaddr+p.Memsz)
		}
	}
	tags, err := f.read(dynamic.Vaddr, min(dynamic.Filesz, maxDynamicSize))
	if err != nil {
		return nil, err
	}
	for ; len(tags) >= 2*wordSize && binary.LittleEndian.Uint64(tags) != uint64(elf.DT_NULL); tags = tags[2*wordSize:] {
		f.dynamic[elf.DynTag(binary.LittleEndian.Uint64(tags))] = binary.LittleEndian.Uint64(tags[wordSize:])
	}
	return f, nil
}

func (f *elfFile) decodeAt(offset uint64, into any) error {
	if binary.Read(io.NewSectionReader(f.source, int64(offset), maxImageSize), binary.LittleEndian, into) != nil {
		return errUnreadable
	}
	return nil
}

// locate returns where an address is in the source, and how much of its segment follows.
func (f *elfFile) locate(address uint64) (offset, left uint64) {
	for _, p := range f.segments {
		if within := address - p.Vaddr; within < p.Filesz {
			if f.arrangement == asLoaded {
				return address, p.Filesz - within
			}
			return p.Off + within, p.Filesz - within
		}
	}
	return 0, 0
}

// read makes one read, of bytes that lie in one segment.
func (f *elfFile) read(address, size uint64) ([]byte, error) {
	offset, left := f.locate(address)
	if size > left {
		return nil, errMalformed
	}
	data := make([]byte, size)
	if n, _ := f.source.ReadAt(data, int64(offset)); n < len(data) {
		return nil, errUnreadable
	}
	return data, nil
}

// readUpTo stops at the end of the segment.
func (f *elfFile) readUpTo(address, size uint64) ([]byte, error) {
	_, left := f.locate(address)
	return f.read(address, min(size, left))
}

// fingerprint sums up the layout and the first symbols and names, which for all but the largest
// objects is all of them.
func (f *elfFile) fingerprint() uint64 {
	const sampled = 8 << 10
	sum := fnv.New64a()
	_ = binary.Write(sum, binary.LittleEndian, f.segments) // a hash takes every write
	for _, table := range []elf.DynTag{elf.DT_SYMTAB, elf.DT_STRTAB} {
		data, _ := f.readUpTo(f.dynamic[table], sampled) // what is unreadable adds nothing
		sum.Write(data)
	}
	return sum.Sum64()
}
