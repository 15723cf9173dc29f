package perfetto

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is protobuf under construction. Its methods append, and are small enough to be
// inlined, so that the compiler works out the tags.
type message []byte

func (m message) tag(field protowire.Number, t protowire.Type) message {
	v := uint(field)<<3 | uint(t)
	if v < 0x80 {
		return append(m, byte(v))
	}
	// The schema's field numbers are all below 2048.
	return append(m, byte(v)|0x80, byte(v>>7))
}

func (m message) uint(field protowire.Number, v uint64) message {
	return binary.AppendUvarint(m.tag(field, protowire.VarintType), v)
}

func (m message) fixed(field protowire.Number, v uint64) message {
	return binary.LittleEndian.AppendUint64(m.tag(field, protowire.Fixed64Type), v)
}

func (m message) string(field protowire.Number, v string) message {
	return protowire.AppendString(m.tag(field, protowire.BytesType), v)
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(m.tag(field, protowire.BytesType), v)
}

// open starts a nested message, and returns the position to give to close.
func (m message) open(field protowire.Number) (message, int) {
	m = append(m.tag(field, protowire.BytesType), 0)
	return m, len(m)
}

// close fills in the length of a nested message, for which open left one byte.
func (m message) close(start int) message {
	if len(m)-start >= 0x80 {
		return m.closeLong(start)
	}
	m[start-1] = byte(len(m) - start)
	return m
}

func (m message) closeLong(start int) message {
	size := len(m) - start
	extra := protowire.SizeVarint(uint64(size)) - 1
	m = append(m, make([]byte, extra)...)
	copy(m[start+extra:], m[start:start+size])
	binary.PutUvarint(m[start-1:], uint64(size))
	return m
}
