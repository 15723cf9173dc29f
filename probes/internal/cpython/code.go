//go:build linux

package cpython

import (
	"hash/maphash"
	"time"
)

// tagBits are where 3.14 marks a reference that is not counted.
const tagBits = 3

const (
	codeUnit = 2 // bytes of an instruction
	// A longer line table belongs to a module of some hundred thousand lines.
	maxLineTable = 4 << 20
	// A line table up to this size is cheap enough to read at any time.
	shortTable = 4 << 10
)

// code reads the fixed part of a code object that is alive.
func (i *Interpreter) code(address uint64) (fields, bool) {
	at := &i.at
	size := max(at.name, at.file, at.firstLine, at.lineTable, at.firstTraceable, at.serial) + 8
	code, ok := i.memory.read(address, size)
	return code, ok && code.word(objectType) == i.codeType && alive(code)
}

// Describe names a frame. It fails unless the frame's code object is alive and holds the instruction.
// The line is left out while the process shows more long line tables than there is time to read.
func (i *Interpreter) Describe(raw RawFrame) (Frame, bool) {
	address := raw.Code &^ tagBits
	code, ok := i.code(address)
	if !ok {
		return Frame{}, false
	}
	offset, ok := i.instructionOffset(address, code, raw.Instruction)
	if !ok {
		return Frame{}, false
	}
	if i.at.firstTraceable != Absent && offset < code.int32(i.at.firstTraceable)*codeUnit {
		return Frame{Hidden: true}, true
	}
	s, ok := i.source(address, code)
	if !ok {
		return Frame{}, false
	}
	return Frame{Function: s.function, File: s.file, Line: s.lines.at(offset)}, true
}

// source returns a code object's names and lines, which are read only if its identity is new.
func (i *Interpreter) source(address uint64, code fields) (*source, bool) {
	m := i.members(code)
	id, ok := i.identity(m)
	if !ok {
		return nil, false
	}
	if s := i.sources.find(address); s != nil && s.identity == id {
		return s, true
	}
	function, hasFunction := i.text(m.name)
	file, hasFile := i.text(m.file)
	table, hasTable := i.bytes(m.lineTable, maxLineTable)
	if !hasFunction || !hasFile || !hasTable {
		return nil, false
	}
	s := &source{identity: id, function: function, file: file}
	affordable := table.size <= shortTable || i.sources.mayRead(table.size, time.Now())
	if affordable {
		data, ok := table.part(0, table.size)
		if !ok {
			return nil, false
		}
		s.lines = decodeLines(i.Minor, data, m.firstLine)
	}
	// What was read is another object's if the code was freed meanwhile.
	if after, ok := i.Identity(address); !ok || after != id {
		return nil, false
	}
	if affordable {
		i.sources.keep(address, s)
	}
	return s, true
}

// instructionOffset returns how many bytes into its code an instruction is. That is negative in a
// frame that has not started.
func (i *Interpreter) instructionOffset(address uint64, code fields, instruction uint64) (int, bool) {
	var offset, size int64
	if i.at.InstructionSize == 8 {
		offset = int64(instruction - address - uint64(i.at.bytecode))
		size = int64(code.word(objectSize)) * codeUnit
	} else {
		offset = int64(int32(instruction))
		if i.Minor >= 10 {
			offset *= codeUnit
		}
		size = int64(i.memory.pointer(code.word(i.at.bytecode), objectSize))
	}
	return int(offset), offset >= -codeUnit && offset < size
}

// members are those of a code object that never change.
type members struct {
	name, file, lineTable uint64
	firstLine, serial     int
}

func (i *Interpreter) members(code fields) members {
	m := members{name: code.word(i.at.name), file: code.word(i.at.file), lineTable: code.word(i.at.lineTable),
		firstLine: code.int32(i.at.firstLine)}
	if i.at.serial != Absent {
		m.serial = code.int32(i.at.serial)
	}
	return m
}

var seed = maphash.MakeSeed()

// Identity returns a number that changes when the address passes to a code object with other names
// or lines. It fails if no code object is alive there.
//
// From 3.12 on code objects are numbered, and it takes one read. Before, it takes about four: a new
// object's strings are apt to get the addresses of the old one's, so their contents must be compared.
// Of a long line table, that is its size and both ends.
func (i *Interpreter) Identity(address uint64) (id uint64, ok bool) {
	code, ok := i.code(address &^ tagBits)
	if !ok {
		return 0, false
	}
	return i.identity(i.members(code))
}

func (i *Interpreter) identity(m members) (id uint64, ok bool) {
	if m.serial != 0 {
		return maphash.Comparable(seed, m), true
	}
	function, hasFunction := i.text(m.name)
	file, hasFile := i.text(m.file)
	table, hasTable := i.bytes(m.lineTable, maxLineTable)
	if !hasFunction || !hasFile || !hasTable {
		return 0, false
	}
	headSize, tailSize := table.size, 0
	if table.size > shortTable {
		headSize, tailSize = shortTable/2, shortTable/2
	}
	head, hasHead := table.part(0, headSize)
	tail, hasTail := table.part(table.size-tailSize, tailSize)
	type contents struct {
		function, file  string
		head, tail      uint64
		size, firstLine int
	}
	id = maphash.Comparable(seed, contents{function, file, maphash.Bytes(seed, head), maphash.Bytes(seed, tail), table.size, m.firstLine})
	return id, hasHead && hasTail
}
