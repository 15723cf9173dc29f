package machine

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// MayMention returns the places that would stand for an address if they were an operand. It decodes
// nothing, and so is fast enough for a whole file.
func MayMention(code Code, address uint64) (places []uint64) {
	for at := 0; at+4 <= len(code.Bytes); at++ {
		operand, place := uint64(int32(binary.LittleEndian.Uint32(code.Bytes[at:]))), code.Start+uint64(at)
		if operand == address || place+4+operand == address {
			places = append(places, place)
		}
	}
	return places
}

// Follow fails unless it is sure of where every instruction begins, since a breakpoint in the middle of
// one would corrupt the job.
func Follow(code Code) (flow Flow, ok bool) {
	begins := make([]bool, len(code.Bytes))
	var landings []uint64
	decoded := 0
	for at, inst := range instructions(code.Bytes) {
		begins[at], decoded = true, at+inst.Len
		next := code.Start + uint64(decoded)
		if to, jumps := jumpTarget(inst, next); jumps && to-code.Start < uint64(len(begins)) {
			landings = append(landings, to-code.Start)
		} else if jumps {
			flow.Jumps = append(flow.Jumps, to)
		}
		switch from := inst.Args[1].(type) {
		case x86asm.Mem:
			if inst.Op == x86asm.LEA && from.Base == x86asm.RIP {
				flow.Mentions = append(flow.Mentions, next+uint64(int32(from.Disp)))
			}
		case x86asm.Imm:
			if inst.Op == x86asm.MOV {
				flow.Mentions = append(flow.Mentions, uint64(from))
			}
		}
	}
	for _, at := range landings {
		if !begins[at] {
			return Flow{}, false
		}
	}
	return flow, decoded == len(begins)
}

// jumpTarget is for an instruction that ends at next.
func jumpTarget(inst x86asm.Inst, next uint64) (uint64, bool) {
	distance, ok := inst.Args[0].(x86asm.Rel)
	return next + uint64(distance), ok && inst.Op != x86asm.CALL
}
