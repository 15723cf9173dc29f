//go:build linux

// Package hsaqueue finds the queues of AMD GPUs in a process that makes no call, and reads what is pending in them.
package hsaqueue

import (
	"context"
	"encoding/binary"
	"math/bits"

	"github.com/gtrace/gtrace/internal/aql"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/codeobject"
	"github.com/gtrace/gtrace/probes/internal/hsaagent"
	"github.com/gtrace/gtrace/probes/internal/resident"
	"github.com/gtrace/gtrace/probes/internal/rocr"
)

const (
	maxQueues, maxPackets = 1024, 16
	// headSize is the alignment of an amd_queue_t, and covers what tells one from other memory.
	headSize = 64
	// ROCr maps each queue on its own, though the kernel may join the mapping to its neighbours.
	largestMapping, largestBuffer = 256 << 20, 64 << 10
)

// A Queue is one that is being watched.
type Queue struct {
	// State is that of the last look, without its packets.
	State record.QueueState

	memory              *resident.Memory
	address, ring, size uint64
	looked              bool
}

// Find searches the process's memory, and reports whether it got through it.
func Find(ctx context.Context, memory *resident.Memory) (queues []*Queue, whole bool) {
	finder := hsaagent.NewFinder(memory, nil)
	visit := func(address uint64, data []byte) {
		for ; len(data) >= headSize && len(queues) < maxQueues; address, data = address+headSize, data[headSize:] {
			if q := recognise(memory, address, data); q != nil && q.Look() {
				if place, ok := finder.Queue(address); ok {
					q.State.GPU = &place.GPU
				}
				queues = append(queues, q)
			}
		}
	}
	// From gfx11 on, a queue is in a buffer of the driver's.
	head := make([]byte, headSize)
	for _, r := range memory.Regions() {
		if r.OnGPU() && r.End-r.Start <= largestBuffer && ctx.Err() == nil {
			n, _ := memory.ReadAt(head, int64(r.Start))
			visit(r.Start, head[:n])
		}
	}
	whole = memory.Scan(ctx, largestMapping, visit)
	return queues, whole
}

// recognise knows a queue by its doorbell, which points back at it.
func recognise(memory *resident.Memory, address uint64, head []byte) *Queue {
	const kernelDispatch, doorbell, legacyDoorbell = 1, -1, -2
	if binary.LittleEndian.Uint32(head[rocr.QueueFeatures:]) != kernelDispatch {
		return nil
	}
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(head[offset:]) }
	ring, signal, size := word(rocr.QueueRing), word(rocr.QueueDoorbell), uint64(uint32(word(rocr.QueueSize)))
	if ring == 0 || ring%aql.Size != 0 || signal%headSize != 0 || bits.OnesCount64(size) != 1 || memory.Word(signal+rocr.SignalQueue) != address {
		return nil
	}
	if kind := int64(memory.Word(signal + rocr.SignalKind)); kind != doorbell && kind != legacyDoorbell {
		return nil
	}
	return &Queue{State: record.QueueState{ID: word(rocr.QueueID)}, memory: memory, address: address, ring: ring, size: size}
}

// Look reads the queue's indexes again, and reports whether it still exists.
func (q *Queue) Look() bool {
	read, hasRead := q.memory.Uint(q.address+rocr.QueueReadIndex, 8)
	written, hasWritten := q.memory.Uint(q.address+rocr.QueueWriteIndex, 8)
	if !hasRead || !hasWritten || q.memory.Word(q.address+rocr.QueueID) != q.State.ID {
		return false
	}
	q.State.Moved = q.State.Moved || q.looked && (read != q.State.Read || written != q.State.Written)
	q.State.Read, q.State.Written, q.looked = read, written, true
	return true
}

// Packets names the first packets that were pending at the last look. code may be nil.
func (q *Queue) Packets(code *codeobject.Table) (names []string) {
	for index := q.State.Read; index < q.State.Written && len(names) < min(maxPackets, int(q.size)); index++ {
		var packet aql.Packet
		if _, err := q.memory.ReadAt(packet[:], int64(q.ring+index%q.size*aql.Size)); err != nil {
			break
		}
		name := packet.Type().String()
		if packet.Type() == aql.Kernel && code != nil {
			if _, symbol, _ := code.Find(packet.KernelObject()); symbol.Name != "" {
				name = symbol.Name
			}
		}
		names = append(names, name)
	}
	return names
}
