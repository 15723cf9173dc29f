//go:build linux

// Package ncclstate finds NCCL's communicators in a process that makes no call, and reads them.
package ncclstate

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/probe"
	"github.com/gtrace/gtrace/probes/internal/resident"
)

const (
	magic = 0x0280028002800280
	// maxComms bounds those of one process, and maxCandidates the hits of a scan.
	maxComms, maxCandidates = 1024, 1 << 16
	maxCommSize, maxRanks   = 8 << 20, 1 << 20
)

// A Library is one copy of NCCL in a process.
type Library struct {
	*nccl.StateLayout
	Memory *resident.Memory
	// Bias is what the process adds to the file's addresses.
	Bias uint64
}

func (l Library) get(base uint64, m probe.Member) (uint64, bool) {
	if m.Size == 0 || base == 0 {
		return 0, false
	}
	if value, ok := l.Memory.Uint(base+uint64(m.Offset), m.Size); ok {
		return value, true
	}
	return 0, false
}

func (l Library) orZero(base uint64, m probe.Member) uint64 {
	value, _ := l.get(base, m)
	return value
}

// Listed returns the communicators in RAS's list, which is empty under NCCL_RAS_ENABLE=0.
func (l Library) Listed() (comms []*Comm) {
	if l.List == 0 {
		return nil
	}
	list := l.Memory.Word(l.Bias + l.List)
	capacity, _ := l.Memory.Uint(l.Bias+l.ListSize, 4)
	for i := range min(capacity, maxComms) {
		comms = l.appendIfAlive(comms, l.Memory.Word(list+8*i), l.Size)
	}
	return comms
}

// Scan searches the process's memory, and reports whether it got through it.
func (l Library) Scan(ctx context.Context) (comms []*Comm, whole bool) {
	if !l.HasMagic {
		return l.scanForLeaders(ctx)
	}
	sought := binary.LittleEndian.AppendUint64(nil, magic)
	var marks []uint64
	whole = l.Memory.Scan(ctx, math.MaxUint64, func(address uint64, data []byte) {
		for at := 0; len(marks) < maxCandidates; at++ {
			next := bytes.Index(data[at:], sought)
			if next < 0 {
				break
			}
			if at += next; at%8 == 0 {
				marks = append(marks, address+uint64(at))
			}
		}
	})
	slices.Sort(marks)
	for i := 0; i < len(marks); i++ {
		size := l.Size
		if size == 0 && i+1 < len(marks) {
			// A stripped build does not say where the second word is. It is the next, and starts no other.
			size = int(min(marks[i+1]-marks[i], maxCommSize)) + 8
		}
		before := len(comms)
		if comms = l.appendIfAlive(comms, marks[i], size); len(comms) > before && l.Size == 0 {
			i++
		}
	}
	return comms, whole && len(marks) < maxCandidates
}

// scanForLeaders is for releases with no magic word. The first communicator of a process points to itself,
// and leads to the others.
func (l Library) scanForLeaders(ctx context.Context) (comms []*Comm, whole bool) {
	var leaders []uint64
	whole = l.Memory.Scan(ctx, math.MaxUint64, func(address uint64, data []byte) {
		for own := address - uint64(l.Leader.Offset); len(data) >= 8; data, own = data[8:], own+8 {
			if binary.LittleEndian.Uint64(data) == own && len(leaders) < maxComms {
				leaders = append(leaders, own)
			}
		}
	})
	for _, address := range leaders {
		for n := 0; address != 0 && n < maxComms && ctx.Err() == nil; n++ {
			comms, address = l.appendIfAlive(comms, address, l.Size), l.orZero(address, l.NextInProcess)
		}
	}
	return comms, whole && ctx.Err() == nil
}

func (l Library) appendIfAlive(comms []*Comm, address uint64, size int) []*Comm {
	c := &Comm{library: l, address: address, size: size}
	if len(comms) < maxComms && !slices.ContainsFunc(comms, func(other *Comm) bool { return other.address == address }) && c.Look() {
		return append(comms, c)
	}
	return comms
}
