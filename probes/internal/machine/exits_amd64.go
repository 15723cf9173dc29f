package machine

import (
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// maxEpilogue bounds the instructions between an exit and its return.
const maxEpilogue = 32

// A graph holds a function's instructions by address.
type graph map[uint64]node

type node struct {
	x86asm.Inst
	emulated bool
	// checksCanary marks the stack protector's jump, whose other way leads to an abort.
	checksCanary bool
}

// Exits returns the instructions of which a function passes one before it returns, with all its work
// done. The kernel single-steps a return instruction, so a jump shortly before is taken where there is
// one. The pieces must have passed Follow.
func Exits(entry uint64, pieces []Code) []uint64 {
	g := newGraph(pieces)
	exits, seen := map[uint64]bool{}, map[uint64]bool{}
	allQueued := false
	for queue := []uint64{entry}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		n, known := g[at]
		if !known || seen[at] {
			continue
		}
		seen[at] = true
		if n.Op == x86asm.RET || n.checksCanary || n.emulated && g.onlyReturns(at, maxEpilogue) {
			exits[at] = true
		} else if next, ok := g.successors(at); ok {
			queue = append(queue, next...)
		} else if !allQueued {
			queue, allQueued = slices.AppendSeq(queue, maps.Keys(g)), true // a switch's table may lead anywhere
		}
	}
	return slices.Sorted(maps.Keys(exits))
}

func newGraph(pieces []Code) graph {
	g := graph{}
	for _, piece := range pieces {
		var last, beforeLast x86asm.Inst
		for at, inst := range instructions(piece.Bytes) {
			checksCanary := (inst.Op == x86asm.JE || inst.Op == x86asm.JNE) && comparesCanary(beforeLast, last)
			g[piece.Start+uint64(at)] = node{inst, emulated(piece.Bytes[at : at+inst.Len]), checksCanary}
			beforeLast, last = last, inst
		}
	}
	return g
}

// successors fails for a jump through a register or memory.
func (g graph) successors(at uint64) (_ []uint64, ok bool) {
	n := g[at]
	next := at + uint64(n.Len)
	to, jumps := jumpTarget(n.Inst, next)
	switch {
	case n.Op == x86asm.JMP:
		return []uint64{to}, jumps
	case jumps:
		return []uint64{next, to}, true
	}
	return []uint64{next}, true
}

// onlyReturns reports whether an instruction starts a short way to a return that changes only registers.
// It may branch there and then, but not later.
func (g graph) onlyReturns(at uint64, steps int) bool {
	n, known := g[at]
	if !known || steps == 0 || n.Op == x86asm.RET {
		return n.Op == x86asm.RET
	}
	next, ok := g.successors(at)
	_, jumps := jumpTarget(n.Inst, 0)
	if !ok || len(next) > 1 && steps < maxEpilogue || !jumps && !changesOnlyRegisters(n.Inst) {
		return false
	}
	return !slices.ContainsFunc(next, func(to uint64) bool { return !g.onlyReturns(to, steps-1) })
}

func changesOnlyRegisters(inst x86asm.Inst) bool {
	switch inst.Op {
	case x86asm.NOP, x86asm.LEAVE:
		return true
	case x86asm.POP, x86asm.MOV, x86asm.LEA, x86asm.ADD, x86asm.XOR:
		_, toRegister := inst.Args[0].(x86asm.Reg)
		return toRegister
	}
	return false
}

// comparesCanary knows gcc's way, which is one instruction, and clang's, which loads the canary first.
func comparesCanary(first, second x86asm.Inst) bool {
	switch second.Op {
	case x86asm.SUB, x86asm.XOR:
		return readsCanary(second)
	case x86asm.CMP:
		return readsCanary(second) || first.Op == x86asm.MOV && readsCanary(first) && first.Args[0] == second.Args[0]
	}
	return false
}

func readsCanary(inst x86asm.Inst) bool {
	const inThreadHeader = 0x28
	from, _ := inst.Args[1].(x86asm.Mem)
	return from.Segment == x86asm.FS && from.Base == 0 && from.Index == 0 && from.Disp == inThreadHeader
}
