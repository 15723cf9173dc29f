//go:build linux

package bpf

import (
	"fmt"

	"github.com/gtrace/gtrace/probes/internal/cpython"
)

// The limits of bpf/python.h.
const maxStateSize, maxFrameSize = 512, 128

// WalkPython has a process's probes take Python stacks. Until a thread has launched a kernel, the one
// with the state of mainThread lends its stack.
func (p *Programs) WalkPython(process Process, l cpython.Layout, mainThread uint64) error {
	stateSize := max(l.ThreadID, l.Frame, l.Chunk) + 8
	frameSize := max(l.Previous+8, l.Code+8, l.Instruction+l.InstructionSize, l.Owner+1)
	if stateSize > maxStateSize || frameSize > maxFrameSize {
		return fmt.Errorf("its thread states and frames, of %d and %d bytes, are too large", stateSize, frameSize)
	}
	// cpython.Absent becomes ABSENT.
	return p.objects.Pythons.Put(process.slot, gtracePython{
		Handle: process.Handle, ThreadState: uint32(l.ThreadState), Lender: mainThread,
		StateSize: uint16(stateSize), ThreadId: uint16(l.ThreadID), Frame: uint16(l.Frame), Cframe: uint16(l.CFrame), Chunk: uint16(l.Chunk),
		FrameSize: uint16(frameSize), Previous: uint16(l.Previous), Code: uint16(l.Code), Instruction: uint16(l.Instruction),
		Owner: uint16(l.Owner), FirstShimOwner: uint8(l.FirstShimOwner), InstructionMask: mask(l.InstructionSize),
	})
}
