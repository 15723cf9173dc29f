//go:build linux

package intel

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// I915 is the part of a Machine that has an OA stream.
type I915 struct {
	Unit *Unit
	// OldKernel does not know I915_PARAM_CS_TIMESTAMP_FREQUENCY, as 4.14 does not.
	OldKernel bool
	// MetricSet is the only id with which a stream opens.
	MetricSet uint64
	// Round is what the GPU does, after a millisecond with no context, between any two reads. So every
	// interval has the same shares, however long it is.
	Round []Step
	// Next is returned by the next read, ahead of its round, and ReadError in its place.
	Next      []byte
	ReadError unix.Errno

	// Streams counts those that were opened, and Reads their reads.
	Streams, Reads int
}

func (m *Machine) getParam(c call) reply {
	request := c.read(c.arguments[2], 16)
	switch param, to := little.Uint32(request), little.Uint64(request[8:]); {
	case m.Unit != nil && param == 34:
		c.write(to, pack(uint32(m.Unit.EUs)))
	case m.Unit != nil && param == 51 && !m.OldKernel:
		c.write(to, pack(uint32(m.Unit.TimestampHz)))
	default:
		return failWith(unix.EINVAL)
	}
	return reply{}
}

// openStream takes only a stream of all contexts that is enabled and does not block, with the properties of 4.14.
func (m *Machine) openStream(c call) reply {
	request := c.read(c.arguments[2], 16)
	properties := map[uint64]uint64{}
	for pair := range slices.Chunk(c.read(little.Uint64(request[8:]), 16*int(min(little.Uint32(request[4:]), 16))), 16) {
		properties[little.Uint64(pair)] = little.Uint64(pair[8:])
	}
	if m.Refusal != 0 {
		return failWith(m.Refusal)
	}
	period := time.Second << (properties[5] + 1) / time.Duration(m.Unit.TimestampHz)
	if little.Uint32(request) != 1|2 || len(properties) != 4 || properties[2] != 1 || properties[3] != m.MetricSet || properties[4] != 10 ||
		period < time.Millisecond || period > 10*time.Millisecond {
		return failWith(unix.EINVAL)
	}
	m.Streams++
	begun := false
	_, answer := m.give(c, "stream", func(room int) ([]byte, unix.Errno) {
		if errno := m.ReadError; errno != 0 {
			m.ReadError = 0
			return nil, errno
		}
		if m.Reads++; m.Reads%5 == 0 {
			return nil, unix.EAGAIN
		}
		rest, records := m.Unit.Shares(NoContext, 1, 0, 0, 0), m.Next
		if rest.Threads = 0; !begun || m.Next != nil {
			records = slices.Concat(records, m.Unit.Run(rest))
		}
		begun, m.Next = true, nil
		if records = slices.Concat(records, m.Unit.Run(m.Round...), m.Unit.Run(rest)); len(records) > room {
			return nil, unix.ENOSPC
		}
		return records, 0
	})
	return answer
}
