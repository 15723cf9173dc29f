//go:build linux

package cpython

import (
	"encoding/binary"
	"unicode/utf8"
)

const (
	// firstRead holds most names and line tables whole.
	firstRead = 320
	// maxText is the most characters of a name that are kept.
	maxText = 1024
)

// Bits of tp_flags.
const (
	isBytes = 1 << 27
	isStr   = 1 << 28
)

// alive reports whether an object's first word is a reference count. A freed object keeps its type,
// but that word becomes 0 or a link of the free list. 3.14 has flags in its top 16 bits.
func alive(object fields) bool {
	count := object.word(0)
	return uint32(count) != 0 && uint16(count>>32) == 0
}

// object reads at least header bytes of a live object of a built-in type, or of a subclass.
func (i *Interpreter) object(address uint64, header int, builtIn, flag uint64) (fields, bool) {
	object := i.memory.upTo(address, firstRead)
	if len(object) < header || !alive(object) {
		return nil, false
	}
	its := object.word(objectType)
	return object, its == builtIn || i.memory.pointer(its, typeFlags)&flag != 0
}

// tail returns bytes of an object, from its first read if that holds them.
func (i *Interpreter) tail(address uint64, object fields, offset, size int) (fields, bool) {
	if offset+size <= len(object) {
		return object[offset : offset+size], true
	}
	return i.memory.read(address+uint64(offset), size)
}

// A bytesObject is one whose header has been read.
type bytesObject struct {
	in      *Interpreter
	address uint64
	start   fields
	size    int
}

// bytes finds a bytes object of at most limit bytes.
func (i *Interpreter) bytes(address, limit uint64) (bytesObject, bool) {
	object, ok := i.object(address, bytesData, i.symbols.bytes, isBytes)
	if !ok || object.word(objectSize) > limit {
		return bytesObject{}, false
	}
	return bytesObject{i, address, object, int(object.word(objectSize))}, true
}

func (b bytesObject) part(offset, size int) ([]byte, bool) {
	if size == 0 {
		return nil, true
	}
	return b.in.tail(b.address, b.start, bytesData+offset, size)
}

// text reads a str. One that is too long ends in an ellipsis.
func (i *Interpreter) text(address uint64) (string, bool) {
	object, ok := i.object(address, i.at.ascii, i.symbols.str, isStr)
	if !ok {
		return "", false
	}
	state, length := object[stringState], object.word(objectSize)
	width, compact, ascii := int(state>>2&7), state&(1<<5) != 0, state&(1<<6) != 0
	if width != 1 && width != 2 && width != 4 {
		return "", false
	}
	size := width * int(min(length, maxText))
	var data fields
	switch {
	case compact && ascii:
		data, ok = i.tail(address, object, i.at.ascii, size)
	case compact:
		data, ok = i.tail(address, object, i.at.compact, size)
	default: // an instance of a subclass
		data, ok = i.memory.read(i.memory.pointer(address, i.at.compact), size)
	}
	text := toUTF8(data, width)
	if length > maxText {
		text += "…"
	}
	return text, ok
}

func toUTF8(data []byte, width int) string {
	text := make([]byte, 0, len(data))
	for ; len(data) >= width; data = data[width:] {
		var unit [4]byte
		copy(unit[:], data[:width])
		if r := rune(binary.LittleEndian.Uint32(unit[:])); r >= 0xdc80 && r <= 0xdcff {
			text = append(text, byte(r)) // how Python holds a path's bytes that are not UTF-8
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return string(text)
}
