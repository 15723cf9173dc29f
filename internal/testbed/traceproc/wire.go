package traceproc

import (
	"bytes"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// fields holds the values of a protobuf message by field number, without their tags and lengths.
type fields map[protowire.Number][][]byte

func parseFields(message []byte) (fields, error) {
	f := fields{}
	for len(message) > 0 {
		number, typ, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, fmt.Errorf("parse the trace processor's reply: %w", protowire.ParseError(size))
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		value := message[tagSize:size]
		if typ == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		f[number] = append(f[number], value)
		message = message[size:]
	}
	return f, nil
}

// all returns a field's values end to end, which is how a packed field reads.
func (f fields) all(number protowire.Number) []byte { return bytes.Join(f[number], nil) }

func appendUint(b []byte, number protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), v)
}

func appendBytes(b []byte, number protowire.Number, v []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), v)
}
