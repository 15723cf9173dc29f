package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
)

// maxSegmentSize bounds what is read at once. An interpreter has a few megabytes of each kind.
const maxSegmentSize = 64 << 20

// A Segment is a part of a file, and its place in the file's own address space.
type Segment struct {
	Address uint64
	Bytes   []byte
	IsCode  bool
}

// Constants reads the segments that a process cannot change: code, strings and tables.
func (f *File) Constants() (segments []Segment, err error) {
	total := uint64(0)
	for _, p := range f.elf.Progs {
		if p.Type != elf.PT_LOAD || p.Flags&elf.PF_W != 0 {
			continue
		}
		if total += min(p.Filesz, maxSegmentSize+1); total > maxSegmentSize {
			return nil, fmt.Errorf("it has more than %d MB of code and constants", maxSegmentSize>>20)
		}
		data := make([]byte, p.Filesz)
		if _, err := io.ReadFull(p.Open(), data); err != nil {
			return nil, fmt.Errorf("read the segment at %#x: %w", p.Vaddr, err)
		}
		segments = append(segments, Segment{Address: p.Vaddr, Bytes: data, IsCode: p.Flags&elf.PF_X != 0})
	}
	return segments, nil
}

// Find returns the address of each copy of some bytes.
func (s Segment) Find(sought []byte) (addresses []uint64) {
	for at := 0; len(addresses) < maxCopies; at++ {
		i := bytes.Index(s.Bytes[at:], sought)
		if i < 0 {
			break
		}
		at += i
		addresses = append(addresses, s.Address+uint64(at))
	}
	return addresses
}

// A Piece is a function, or a part of one that the compiler has moved away since it seldom runs.
type Piece struct {
	Function
	// IsEntry says that it starts with no frame, as what is called does.
	IsEntry bool
}

// Pieces is the index of the unwinding tables, which stripping leaves in place.
type Pieces struct {
	segments []Segment
	address  uint64
	// table has a pair of 32-bit distances from address for each piece: to its code, and to its description.
	table []byte
}

// Pieces finds the index among the file's Constants.
func (f *File) Pieces(segments []Segment) (Pieces, error) {
	i := slices.IndexFunc(f.elf.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_GNU_EH_FRAME })
	if i < 0 {
		return Pieces{}, errors.New("it has no unwinding tables")
	}
	pieces := Pieces{segments: segments, address: f.elf.Progs[i].Vaddr}
	// The version, and the encodings of the tables' address, the count and the index. Linkers use no others.
	const usual, headerSize = "\x01\x1b\x03\x3b", 12
	index := pieces.from(pieces.address)
	if len(index) >= headerSize && string(index[:4]) == usual {
		if size := 8 * uint64(binary.LittleEndian.Uint32(index[8:])); size <= uint64(len(index)-headerSize) {
			pieces.table = index[headerSize:][:size]
			return pieces, nil
		}
	}
	return Pieces{}, errors.New("its unwinding tables have an unknown form")
}

// from returns the bytes from an address to the end of its segment.
func (p Pieces) from(address uint64) []byte {
	for _, s := range p.segments {
		if within := address - s.Address; within < uint64(len(s.Bytes)) {
			return s.Bytes[within:]
		}
	}
	return nil
}

func relative(base uint64, distance []byte) uint64 {
	return base + uint64(int32(binary.LittleEndian.Uint32(distance)))
}

// At returns the piece that holds an address, and its code.
func (p Pieces) At(address uint64) (_ Piece, code []byte, ok bool) {
	i := sort.Search(len(p.table)/8, func(i int) bool { return relative(p.address, p.table[8*i:]) > address }) - 1
	if i < 0 {
		return Piece{}, nil, false
	}
	start, described := relative(p.address, p.table[8*i:]), relative(p.address, p.table[8*i+4:])

	// An FDE has its length, the distance back to its CIE, the code's start and size, counted extras, and then the rules.
	const commonAt, startAt, sizeAt, extrasAt = 4, 8, 12, 16
	fde := p.entry(described)
	if len(fde) <= extrasAt || relative(described+startAt, fde[startAt:]) != start {
		return Piece{}, nil, false
	}
	size, code := uint64(binary.LittleEndian.Uint32(fde[sizeAt:])), p.from(start)
	if address-start >= size || size > uint64(len(code)) {
		return Piece{}, nil, false
	}
	// The rules at a piece's start are those of its CIE, and its own up to the first step forward.
	cie := p.entry(described + commonAt - uint64(binary.LittleEndian.Uint32(fde[commonAt:])))
	rules := fde[min(extrasAt+1+int(fde[extrasAt]), len(fde)):]
	isEntry := bytes.HasSuffix(bytes.TrimRight(cie, "\x00"), justCalled) && (len(rules) == 0 || changesNoRule(rules[0]))
	return Piece{Function{start, size}, isEntry}, code[:size], true
}

// justCalled are the rules for an amd64 stack that holds only the return address.
var justCalled = []byte{0x0c, 0x07, 0x08, 0x90, 0x01}

// entry returns a CIE or an FDE, each of which starts with its length.
func (p Pieces) entry(address uint64) []byte {
	rest := p.from(address)
	if len(rest) < 4 {
		return nil
	}
	return rest[:min(4+int(binary.LittleEndian.Uint32(rest)), len(rest))]
}

// changesNoRule reports whether an operation is DW_CFA_nop or one of the DW_CFA_advance_locs.
func changesNoRule(operation byte) bool {
	return operation == 0 || 2 <= operation && operation <= 4 || operation>>6 == 1
}
