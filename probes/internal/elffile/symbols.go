package elffile

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sort"
)

const (
	// maxSymbols is about ten times what the largest of PyTorch's libraries has.
	maxSymbols = 8 << 20
	// maxSoughtName is the longest name that Find can match.
	maxSoughtName = 128
	maxNameSize   = 8192
	// maxCopies bounds the functions of one name. A static one has a copy in each file that uses it.
	maxCopies = 64
)

// A Function is a function's place in the file's own address space.
type Function struct{ Address, Size uint64 }

// Functions maps a name to its definitions. A static function may have several.
type Functions map[string][]Function

// A symbol is small, since a file may have a million.
type symbol struct {
	address uint64
	size    uint32
	name    uint32
}

// A symbolTable holds the functions of one symbol section. Their names stay in the file.
type symbolTable struct {
	functions []symbol
	names     *io.SectionReader
}

// Find returns the functions that the file defines under any of these names.
func (f *File) Find(names map[string]bool) (Functions, error) {
	found := Functions{}
	for _, kind := range []elf.SectionType{elf.SHT_DYNSYM, elf.SHT_SYMTAB} {
		table, err := f.readSymbols(kind, elf.STT_FUNC)
		if err != nil {
			return nil, err
		}
		table.find(names, found)
	}
	return found, nil
}

// find reads the names in file order, so that a table of any size passes through one buffer.
func (t symbolTable) find(names map[string]bool, found Functions) {
	if len(t.functions) == 0 {
		return
	}
	slices.SortFunc(t.functions, func(a, b symbol) int { return cmp.Compare(a.name, b.name) })
	in := bufio.NewReaderSize(t.names, 64<<10)
	position := uint32(0)
	for _, s := range t.functions {
		if _, err := in.Discard(int(s.name - position)); err != nil {
			return
		}
		position = s.name
		start, _ := in.Peek(maxSoughtName) // the last names have fewer bytes after them
		name, _, whole := bytes.Cut(start, []byte{0})
		if !whole || !names[string(name)] {
			continue
		}
		function := Function{Address: s.address, Size: uint64(s.size)}
		if known := found[string(name)]; len(known) < maxCopies && !slices.Contains(known, function) {
			found[string(name)] = append(known, function)
		}
	}
}

func (f *File) readSymbols(kind elf.SectionType, only elf.SymType) (symbolTable, error) {
	section := f.elf.SectionByType(kind)
	if section == nil {
		return symbolTable{}, nil
	}
	count := section.FileSize / elf.Sym64Size
	if count > maxSymbols {
		return symbolTable{}, fmt.Errorf("%d symbols are more than the limit of %d", count, maxSymbols)
	}
	if int(section.Link) >= len(f.elf.Sections) {
		return symbolTable{}, fmt.Errorf("symbol section %q has no names", section.Name)
	}
	table := symbolTable{names: f.raw(f.elf.Sections[section.Link])}
	in := bufio.NewReaderSize(f.raw(section), 64<<10)
	var entry [elf.Sym64Size]byte
	for range count {
		if _, err := io.ReadFull(in, entry[:]); err != nil {
			return symbolTable{}, fmt.Errorf("read symbols: %w", err)
		}
		defined := elf.SectionIndex(binary.LittleEndian.Uint16(entry[6:])) != elf.SHN_UNDEF
		if defined && elf.ST_TYPE(entry[4]) == only {
			table.functions = append(table.functions, symbol{
				name:    binary.LittleEndian.Uint32(entry[0:]),
				address: binary.LittleEndian.Uint64(entry[8:]),
				size:    uint32(binary.LittleEndian.Uint64(entry[16:])),
			})
		}
	}
	return table, nil
}

func (f *File) raw(s *elf.Section) *io.SectionReader {
	return io.NewSectionReader(f.os, int64(s.Offset), int64(s.FileSize))
}

// An Index finds the function or the variable that holds an address.
type Index struct{ table symbolTable }

// Index reads the symbols of one type from the file's fullest table.
func (f *File) Index(of elf.SymType) (*Index, error) {
	table, err := f.readSymbols(elf.SHT_SYMTAB, of)
	if err == nil && len(table.functions) == 0 {
		table, err = f.readSymbols(elf.SHT_DYNSYM, of)
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(table.functions, func(a, b symbol) int { return cmp.Compare(a.address, b.address) })
	return &Index{table}, nil
}

// Lookup returns the name and address of the function that holds an address. The name is "" if
// none does: the nearest function is not the right one.
func (x *Index) Lookup(address uint64) (name string, start uint64) {
	functions := x.table.functions
	i := sort.Search(len(functions), func(i int) bool { return functions[i].address > address }) - 1
	if i < 0 || address-functions[i].address >= uint64(max(functions[i].size, 1)) {
		return "", 0
	}
	return nameAt(x.table.names, functions[i].name), functions[i].address
}

func nameAt(names io.ReaderAt, offset uint32) string {
	buffer := make([]byte, maxNameSize)
	n, _ := names.ReadAt(buffer, int64(offset)) // a short read still holds the name
	text, _, _ := bytes.Cut(buffer[:n], []byte{0})
	return string(text)
}
