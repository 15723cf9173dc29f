//go:build linux

package intel

import (
	"slices"

	"golang.org/x/sys/unix"
)

// PMUType is the type of a Machine's PMU, and PMUCPU the one CPU on which its events open.
const (
	PMUType = 4242
	PMUCPU  = 1
)

// An Engine is one of an xe GPU's. Classes 0 to 4 are render, copy, video, video enhance and compute.
type Engine struct{ Class, Instance, GT uint16 }

// Xe is the part of a Machine that has a PMU. A second passes between any two reads of a group.
type Xe struct {
	Engines []Engine
	// ReferenceHz is indexed by GT.
	ReferenceHz []uint32
	// Use returns the percentages of the time for which a function works on an engine, and is allotted it.
	Use func(function int, engine Engine) (active, allotted uint64)

	// groups holds the configs of each leader's events, by the name of its file.
	groups map[string]*[]uint64
}

func (m *Machine) query(c call) reply {
	request := c.read(c.arguments[2], 40)
	var answer []byte
	switch little.Uint32(request[8:]) {
	case 0:
		answer = pack(uint64(len(m.Engines)))
		for _, engine := range m.Engines {
			answer = append(answer, pack(engine, [26]byte{})...)
		}
	case 3:
		answer = pack(uint64(len(m.ReferenceHz)))
		for gt, hz := range m.ReferenceHz {
			answer = append(answer, pack([6]uint16{2: uint16(gt)}, hz, [80]byte{})...)
		}
	default:
		return failWith(unix.EINVAL)
	}
	switch int(little.Uint32(request[12:])) {
	case 0:
		c.write(c.arguments[2]+12, pack(uint32(len(answer))))
	case len(answer):
		c.write(little.Uint64(request[16:]), answer)
	default:
		return failWith(unix.EINVAL)
	}
	return reply{}
}

func parseConfig(config uint64) (event uint64, function int, engine Engine) {
	return config & 0xfff, int(config >> 44 & 0xffff), Engine{uint16(config >> 20 & 0xff), uint16(config >> 12 & 0xff), uint16(config >> 60)}
}

func (m *Machine) openEvent(c call) reply {
	const activeTicks, totalTicks = 2, 3
	attributes := c.read(c.arguments[0], 48)
	config := little.Uint64(attributes[8:])
	event, _, engine := parseConfig(config)
	group := m.groups[c.file(c.arguments[3])]
	switch {
	case little.Uint32(attributes) != PMUType:
		return passToKernel
	case m.Refusal != 0:
		return failWith(m.Refusal)
	case event != activeTicks && event != totalTicks || !slices.Contains(m.Engines, engine):
		return failWith(unix.ENOENT)
	case int32(c.arguments[1]) != -1 || c.arguments[2] != PMUCPU || group == nil && int32(c.arguments[3]) != -1,
		little.Uint64(attributes[32:]) != unix.PERF_FORMAT_GROUP|unix.PERF_FORMAT_TOTAL_TIME_ENABLED, little.Uint64(attributes[40:]) != 0:
		return failWith(unix.EINVAL)
	case group == nil:
		group = new([]uint64)
	}
	*group = append(*group, config)
	seconds := uint64(0)
	name, answer := m.give(c, "event", func(room int) ([]byte, unix.Errno) {
		seconds++
		counts := []uint64{uint64(len(*group)), seconds * 1e9}
		for _, config := range *group {
			event, function, engine := parseConfig(config)
			percent, allotted := m.Use(function, engine)
			if event == totalTicks {
				percent = allotted
			}
			counts = append(counts, seconds*uint64(m.ReferenceHz[engine.GT])*percent/100)
		}
		if 8*len(counts) > room {
			return nil, unix.ENOSPC
		}
		return pack(counts), 0
	})
	if m.groups == nil {
		m.groups = map[string]*[]uint64{}
	}
	m.groups[name] = group
	return answer
}
