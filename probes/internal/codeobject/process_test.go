package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"testing"
)

// Where things are in a made-up process, whose loader's private objects cannot be found.
const (
	rDebugAt = 0x1000
	nodesAt  = 0x1100
	urisAt   = 0x1400
	bufferAt = 0x2000
	imageAt  = 0x4000
	nodeSize = 128
	// The code is loaded a page further on than it is stored.
	codeOffset, codeAddress, imageSize = 0x800, 0x1800, 0x2000
)

// A process has no memory below rDebugAt.
type process struct {
	memory       []byte
	reads, bytes int
}

func (p *process) ReadAt(into []byte, address int64) (int, error) {
	p.reads++
	p.bytes += len(into)
	if address < rDebugAt {
		return 0, io.ErrUnexpectedEOF
	}
	return bytes.NewReader(p.memory).ReadAt(into, address)
}

func encode(into []byte, values ...any) {
	for _, value := range values {
		n, err := binary.Encode(into, binary.LittleEndian, value)
		if err != nil {
			panic(err)
		}
		into = into[n:]
	}
}

// storedObject returns a file with a descriptor and 16 bytes of code for each kernel.
func storedObject(kernels ...string) []byte {
	const hashAt, symbolsAt, namesAt, descriptorsAt, dynamicOffset = 0x100, 0x140, 0x400, 0x600, 0xa00
	file := make([]byte, 0xb00)
	symbols, names := []elf.Sym64{{}}, []byte{0}
	add := func(name string, kind elf.SymType, value, size int) {
		symbols = append(symbols, elf.Sym64{Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, kind), Shndx: 1, Value: uint64(value), Size: uint64(size)})
		names = append(append(names, name...), 0)
	}
	for i, name := range kernels {
		add(name, elf.STT_FUNC, codeAddress+64*i, 16)
		add(name+".kd", elf.STT_OBJECT, descriptorsAt+64*i, 64)
	}
	add("variable", elf.STT_OBJECT, descriptorsAt-4, 4)
	dynamic := []elf.Dyn64{
		{Tag: int64(elf.DT_SYMTAB), Val: symbolsAt}, {Tag: int64(elf.DT_STRTAB), Val: namesAt},
		{Tag: int64(elf.DT_STRSZ), Val: uint64(len(names))}, {Tag: int64(elf.DT_HASH), Val: hashAt},
	}
	encode(file, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_AMDGPU), Phoff: 64, Phnum: 3},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Filesz: codeOffset, Memsz: codeOffset},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Off: codeOffset, Vaddr: codeAddress, Filesz: 0x300, Memsz: imageSize - codeAddress},
		elf.Prog64{Type: uint32(elf.PT_DYNAMIC), Off: dynamicOffset, Vaddr: dynamicOffset + codeAddress - codeOffset, Filesz: 80})
	encode(file[hashAt:], uint32(0), uint32(len(symbols)))
	encode(file[symbolsAt:], symbols)
	encode(file[dynamicOffset:], dynamic)
	copy(file[namesAt:], names)
	return file
}

// newProcess lists an object for each URI, with memory for its image.
func newProcess(uris ...string) *process {
	p := &process{memory: make([]byte, imageAt+len(uris)*imageSize)}
	link := rDebugAt + 8
	for i, uri := range uris {
		node, previous := nodesAt+i*nodeSize, uint64(0)
		if i > 0 {
			previous = uint64(node - nodeSize)
		}
		encode(p.memory[link:], uint64(node))
		encode(p.memory[node:], []uint64{uint64(imageAt + i*imageSize), uint64(urisAt + i*128), 0, 0, previous})
		copy(p.memory[urisAt+i*128:], uri)
		link = node + 24
	}
	return p
}

func (p *process) load(i int, file []byte) {
	image := p.memory[imageAt+i*imageSize:]
	copy(image, file[:codeOffset])
	copy(image[codeAddress:], file[codeOffset:])
}

func refresh(t *testing.T, table *Table, wantLoaded, wantUnloaded int) (loaded, unloaded []*Object) {
	t.Helper()
	loaded, unloaded, err := table.Refresh()
	if err != nil || len(loaded) != wantLoaded || len(unloaded) != wantUnloaded {
		t.Fatalf("%d loaded and %d unloaded (%v), want %d and %d", len(loaded), len(unloaded), err, wantLoaded, wantUnloaded)
	}
	return loaded, unloaded
}

func checkNames(t *testing.T, o *Object, want ...string) {
	t.Helper()
	var got []string
	for _, kernel := range o.Kernels() {
		got = append(got, kernel.Name)
	}
	if !slices.Equal(got, want) || (o.Err != nil) != (want == nil) {
		t.Errorf("%s has kernels %q and error %v, want %q", o.URI, got, o.Err, want)
	}
}
