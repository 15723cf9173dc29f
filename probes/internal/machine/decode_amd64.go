package machine

import (
	"bytes"
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

var endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}

// instructions yields each instruction with its offset, and stops at one that it cannot decode.
func instructions(code []byte) iter.Seq2[int, x86asm.Inst] {
	return func(yield func(int, x86asm.Inst) bool) {
		for at := 0; at < len(code); {
			inst, ok := decode(code[at:])
			if !ok || !yield(at, inst) {
				return
			}
			at += inst.Len
		}
	}
}

func decode(code []byte) (x86asm.Inst, bool) {
	if bytes.HasPrefix(code, endbr64) {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, true
	}
	inst, err := x86asm.Decode(code, 64)
	// A lone prefix is how x86asm reports an instruction that it does not know.
	return inst, err == nil && inst.Op != 0
}

// Loads returns the reads of struct members in a function, stack variables aside.
func Loads(code []byte) []Load {
	var loads []Load
	for _, inst := range instructions(code) {
		from, isMemory := inst.Args[1].(x86asm.Mem)
		moves := inst.Op == x86asm.MOV || inst.Op == x86asm.MOVQ || inst.Op == x86asm.MOVD
		if moves && isMemory && from.Index == 0 && from.Segment == 0 &&
			from.Base != 0 && from.Base != x86asm.RIP && from.Base != x86asm.RSP {
			loads = append(loads, Load{Offset: int(int32(from.Disp)), Size: inst.MemBytes})
		}
	}
	return loads
}

// StoredConstant returns the first 32-bit constant that a function writes to where a register
// points, as a function that reports a version does.
func StoredConstant(code []byte) (int, bool) {
	for _, inst := range instructions(code) {
		to, isMemory := inst.Args[0].(x86asm.Mem)
		value, isConstant := inst.Args[1].(x86asm.Imm)
		if inst.Op == x86asm.MOV && isMemory && isConstant && inst.MemBytes == 4 && to.Disp == 0 && to.Base != x86asm.RSP {
			return int(value), true
		}
	}
	return 0, false
}
