package machine

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// Breakpoint is what a uprobe puts in place of an instruction's first bytes.
var Breakpoint = []byte{0xcc}

// maxPrologue bounds the search for an emulated instruction.
const maxPrologue = 64

// Place returns the first instruction of a function that the kernel emulates and that every call
// reaches once, with its arguments intact. Where that cannot be proved it returns the entry.
//
// A return probe replaces the word at the stack pointer, so it needs a stack that has not moved.
func Place(code []byte, forReturn bool) Site {
	shift := 0
	for at, inst := range instructions(code) {
		if at > maxPrologue || forReturn && shift != 0 {
			break
		}
		if emulated(code[at : at+inst.Len]) {
			if at > 0 && jumpsInto(code, at) {
				break
			}
			return Site{Offset: at, StackShift: shift}
		}
		if grown, ok := growsStack(inst); ok {
			shift += grown
		} else if !keepsArguments(inst, shift) {
			break
		}
	}
	return Site{Stepped: true}
}

// emulated follows branch_setup_xol_ops and push_setup_xol_ops in arch/x86/kernel/uprobes.c. Long
// nops are left out: newer kernels turn them into calls, and map a trampoline into the job.
func emulated(inst []byte) bool {
	const nop, call, jump, shortJump, twoByte, rexB = 0x90, 0xe8, 0xe9, 0xeb, 0x0f, 0x41
	isPush := func(b byte) bool { return b&0xf8 == 0x50 }
	switch first := inst[0]; first {
	case nop, call, jump, shortJump:
		return true
	case twoByte:
		return inst[1]&0xf0 == 0x80
	case rexB:
		return isPush(inst[1])
	default:
		return isPush(first) || first&0xf0 == 0x70
	}
}

func growsStack(inst x86asm.Inst) (int, bool) {
	size, isConstant := inst.Args[1].(x86asm.Imm)
	return int(size), inst.Op == x86asm.SUB && inst.Args[0] == x86asm.RSP && isConstant && size > 0
}

// keepsArguments reports whether an instruction falls through, and leaves alone the argument
// registers, the stack pointer and the caller's part of the stack.
func keepsArguments(inst x86asm.Inst, frameSize int) bool {
	switch inst.Op {
	case x86asm.NOP, x86asm.CMP, x86asm.TEST:
		return true
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.MOVD, x86asm.MOVQ, x86asm.MOVAPS,
		x86asm.MOVUPS, x86asm.LEA, x86asm.XOR, x86asm.PXOR, x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR:
	default:
		return false
	}
	switch to := inst.Args[0].(type) {
	case x86asm.Reg:
		return isScratch(to)
	case x86asm.Mem:
		return to.Base == x86asm.RSP && to.Index == 0 && to.Segment == 0 &&
			int(int32(to.Disp))+inst.MemBytes <= frameSize
	}
	return false
}

func isScratch(r x86asm.Reg) bool {
	switch r {
	case x86asm.AL, x86asm.EAX, x86asm.RAX, x86asm.R10L, x86asm.R10, x86asm.R11L, x86asm.R11:
		return true
	}
	return x86asm.X0 <= r && r <= x86asm.X15
}

// jumpsInto reports whether a jump may land after the entry and no later than the site, which
// would then fire more than once a call, or with other arguments.
func jumpsInto(code []byte, site int) bool {
	lands := func(next, distance int) bool { return next+distance > 0 && next+distance <= site }
	decoded := 0
	for at, inst := range instructions(code) {
		decoded = at + inst.Len
		if distance, ok := inst.Args[0].(x86asm.Rel); ok && lands(decoded, int(distance)) {
			return true
		}
	}
	// Past an instruction that cannot be decoded, any byte may start a jump.
	for at := decoded; at+1 < len(code); at++ {
		op := code[at]
		if (op&0xf0 == 0x70 || op == 0xeb || op&0xfc == 0xe0) && lands(at+2, int(int8(code[at+1]))) {
			return true
		}
		if (op&0xf0 == 0x80 || op == 0xe9) && at+5 <= len(code) &&
			lands(at+5, int(int32(binary.LittleEndian.Uint32(code[at+1:])))) {
			return true
		}
	}
	return false
}
