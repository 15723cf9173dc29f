package codeobject

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"unique"
)

// These bound one object, and leave room for over 100,000 kernels with long template names.
const (
	maxSymbols   = 1 << 20
	maxNameBytes = 128 << 20
	// A longer name is cut, so that its record fits a capture.
	maxNameSize = 16 << 10
)

// kernelOfV2 is STT_AMDGPU_HSA_KERNEL. Before version 3, a kernel's descriptor and code are one symbol.
const kernelOfV2 = elf.STT_LOOS

var errTooLarge = errors.New("its symbol table is too large")

// A symbol is small and holds no pointer, since a job may have hundreds of thousands.
type symbol struct {
	offset, size       uint32
	nameStart, nameEnd uint32
	descriptor         bool
}

type symbols struct {
	byOffset []symbol
	// names is shared by the copies of an object that a job loads for each of its GPUs.
	names unique.Handle[string]
}

// readSymbols reads the dynamic symbols if they take at most allowance bytes, and says how many
// bytes they took.
func (f *elfFile) readSymbols(allowance uint64) (_ symbols, size uint64, _ error) {
	count, err := f.countSymbols()
	if err != nil {
		return symbols{}, 0, err
	}
	nameBytes := f.dynamic[elf.DT_STRSZ]
	size = count*elf.Sym64Size + nameBytes
	if count > maxSymbols || nameBytes > maxNameBytes || size > allowance {
		return symbols{}, 0, errTooLarge
	}
	entries, err := f.read(f.dynamic[elf.DT_SYMTAB], count*elf.Sym64Size)
	if err != nil {
		return symbols{}, size, err
	}
	names, err := f.read(f.dynamic[elf.DT_STRTAB], nameBytes)
	if err != nil {
		return symbols{}, size, err
	}
	packed, err := pack(entries, names, f.imageSize)
	return packed, size, err
}

// countSymbols asks a hash table, since nothing else in a loaded image gives the count.
func (f *elfFile) countSymbols() (uint64, error) {
	if address, ok := f.dynamic[elf.DT_HASH]; ok {
		header, err := f.read(address, 8)
		if err != nil {
			return 0, err
		}
		return uint64(binary.LittleEndian.Uint32(header[4:])), nil
	}
	if address, ok := f.dynamic[elf.DT_GNU_HASH]; ok {
		return f.countByGNUHash(address)
	}
	return 0, errMalformed
}

// countByGNUHash follows the last bucket's chain to its end, which an odd value marks.
func (f *elfFile) countByGNUHash(address uint64) (uint64, error) {
	const headerSize, longestChain = 16, 1024
	header, err := f.read(address, headerSize)
	if err != nil {
		return 0, err
	}
	field := func(data []byte) uint64 { return uint64(binary.LittleEndian.Uint32(data)) }
	bucketCount, firstHashed, bloomWords := field(header), field(header[4:]), field(header[8:])
	if bucketCount > maxSymbols {
		return 0, errTooLarge
	}
	address += headerSize + bloomWords*wordSize
	buckets, err := f.read(address, 4*bucketCount)
	if err != nil {
		return 0, err
	}
	var last uint64
	for bucket := range slices.Chunk(buckets, 4) {
		last = max(last, field(bucket))
	}
	if last < firstHashed {
		return firstHashed, nil
	}
	chain, err := f.readUpTo(address+4*(bucketCount+last-firstHashed), 4*longestChain)
	if err != nil {
		return 0, err
	}
	for ; len(chain) >= 4; chain, last = chain[4:], last+1 {
		if field(chain)&1 != 0 {
			return last + 1, nil
		}
	}
	return 0, errMalformed
}

// pack keeps the descriptors and functions, and each name once: a kernel has a symbol of either kind.
func pack(entries, names []byte, imageSize uint64) (symbols, error) {
	var list []symbol
	var kept []byte
	starts := map[string]uint32{}
	// Names may overlap, so a corrupt table could give every symbol a huge one.
	nameAllowance := 4 * len(names)
	for entry := range slices.Chunk(entries, elf.Sym64Size) {
		nameAt, kind := binary.LittleEndian.Uint32(entry), elf.ST_TYPE(entry[4])
		section := elf.SectionIndex(binary.LittleEndian.Uint16(entry[6:]))
		offset, size := binary.LittleEndian.Uint64(entry[8:]), binary.LittleEndian.Uint64(entry[16:])
		if section == elf.SHN_UNDEF || section == elf.SHN_ABS || offset >= imageSize || size > imageSize-offset ||
			uint64(nameAt) >= uint64(len(names)) {
			continue
		}
		name, _, whole := bytes.Cut(names[nameAt:], []byte{0})
		if nameAllowance -= len(name); !whole || nameAllowance < 0 {
			return symbols{}, errMalformed
		}
		descriptor := kind == kernelOfV2
		if kind == elf.STT_OBJECT {
			name, descriptor = bytes.CutSuffix(name, []byte(".kd"))
		}
		if len(name) == 0 || !descriptor && kind != elf.STT_FUNC {
			continue
		}
		name = name[:min(len(name), maxNameSize)]
		start, known := starts[string(name)]
		if !known {
			start = uint32(len(kept))
			starts[string(name)], kept = start, append(kept, name...)
		}
		list = append(list, symbol{uint32(offset), uint32(size), start, start + uint32(len(name)), descriptor})
	}
	// Of several at one address, Find takes the last, which should be the longest.
	slices.SortStableFunc(list, func(a, b symbol) int { return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.size, b.size)) })
	return symbols{slices.Clone(list), unique.Make(string(kept))}, nil
}
