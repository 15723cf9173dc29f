//go:build linux

package rocm

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// captures names the kernels that are launched into a graph, which have no packet to be named by. It
// does so only during a capture, since it takes an index of each file's variables.
type captures struct {
	addresses *space.Space
	streams   map[uint64]bool
	definedIn map[uint64]uint64
}

func newCaptures(addresses *space.Space) *captures {
	return &captures{addresses: addresses, streams: map[uint64]bool{}, definedIn: map[uint64]uint64{}}
}

func (c *captures) follow(r record.Record, out recorder.Margin) {
	switch r.Kind() {
	case record.CaptureBegin:
		put(c.streams, r.OrZero(record.HandleStream), true)
	case record.CaptureEnd:
		delete(c.streams, r.OrZero(record.HandleStream))
	default:
		if handle := r.OrZero(record.LaunchFunction); len(c.streams) > 0 && c.definedIn[handle] != out.Segment() {
			put(c.definedIn, handle, out.Segment())
			c.define(handle, out)
		}
	}
}

// define names a kernel's handle. Clang makes it a variable with the kernel's own name, and once made
// it the host stub.
func (c *captures) define(handle uint64, out recorder.Margin) {
	location, isCode := c.addresses.Locate(handle)
	if !isCode {
		location = c.addresses.LocateVariable(handle)
	}
	fields := record.Fields{record.AddressValue: handle, record.AddressInFile: location.Address}
	if location.StartsSymbol {
		fields[record.AddressFlags] = record.AddressStartsSymbol
	}
	out.Write(record.DefineAddress, fields, []byte(location.File+"\x00"+location.Symbol))
}
