package xpureader

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Message is a parsed protobuf message, by field number.
type Message struct {
	numbers map[int]uint64
	blobs   map[int][][]byte
	// fail is called for a part that turns out to be malformed.
	fail func(error)
}

func parse(b []byte, fail func(error)) Message {
	m := Message{map[int]uint64{}, map[int][][]byte{}, fail}
	for len(b) > 0 {
		field, wireType, size := protowire.ConsumeField(b)
		if size < 0 {
			fail(protowire.ParseError(size))
			break
		}
		_, _, tag := protowire.ConsumeTag(b)
		switch value := b[tag:size]; wireType {
		case protowire.VarintType:
			m.numbers[int(field)], _ = protowire.ConsumeVarint(value)
		case protowire.Fixed64Type:
			m.numbers[int(field)], _ = protowire.ConsumeFixed64(value)
		case protowire.BytesType:
			blob, _ := protowire.ConsumeBytes(value)
			m.blobs[int(field)] = append(m.blobs[int(field)], blob)
		}
		b = b[size:]
	}
	return m
}

// Uint returns a number, which is 0 if absent.
func (m Message) Uint(field int) uint64 { return m.numbers[field] }

// Double returns a floating-point number.
func (m Message) Double(field int) float64 { return math.Float64frombits(m.numbers[field]) }

// Text returns a string.
func (m Message) Text(field int) (s string) {
	for _, blob := range m.blobs[field] {
		s = string(blob)
	}
	return s
}

// List returns the numbers of a packed field.
func (m Message) List(field int) (values []uint64) {
	for _, blob := range m.blobs[field] {
		for len(blob) > 0 {
			v, size := protowire.ConsumeVarint(blob)
			if size < 0 {
				m.fail(protowire.ParseError(size))
				break
			}
			values, blob = append(values, v), blob[size:]
		}
	}
	return values
}

// Messages returns the nested messages of a field.
func (m Message) Messages(field int) (all []Message) {
	for _, blob := range m.blobs[field] {
		all = append(all, parse(blob, m.fail))
	}
	return all
}
