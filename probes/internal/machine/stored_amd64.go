package machine

import (
	"iter"
	"maps"

	"golang.org/x/arch/x86/x86asm"
)

// StoredArgument returns the global in which a function keeps its first argument.
func StoredArgument(code []byte) (Pointer, bool) {
	for to, stored := range globalStores(code) {
		switch {
		case stored.origin != firstArgument:
		case to.origin == addressOfGlobal:
			return Pointer{Global: to.global + to.offset}, true
		case to.origin == contentOfGlobal:
			return Pointer{Global: to.global, Members: []int{int(to.offset)}}, true
		}
	}
	return Pointer{}, false
}

// StoredAddresses returns the globals that a function sets to addresses in its own file, as one that
// fills a table does. Both are distances from the function's start.
func StoredAddresses(code []byte) map[int64]int64 {
	addresses := map[int64]int64{}
	for to, stored := range globalStores(code) {
		if to.origin == addressOfGlobal && stored.origin == addressOfGlobal {
			addresses[to.global+to.offset] = stored.global + stored.offset
		}
	}
	return addresses
}

// Callees returns the distances from a function's start to those that it calls directly.
func Callees(code []byte) (callees []int64) {
	for at, inst := range instructions(code) {
		if distance, ok := inst.Args[0].(x86asm.Rel); ok && inst.Op == x86asm.CALL {
			callees = append(callees, int64(at+inst.Len)+int64(distance))
		}
	}
	return callees
}

// A word is what is known of 64 bits: where they came from, and what has been added since.
type word struct {
	origin         wordOrigin
	global, offset int64
}

type wordOrigin int

const (
	unknownWord wordOrigin = iota
	firstArgument
	addressOfGlobal
	// contentOfGlobal is how an address comes from the GOT.
	contentOfGlobal
)

// knownWords holds the registers whose content is known.
type knownWords map[x86asm.Reg]word

// globalStores yields the target and the value of each 64-bit store whose target is known. It goes
// straight on at a conditional jump, and forgets all where the code does not fall through.
func globalStores(code []byte) iter.Seq2[word, word] {
	return func(yield func(to, stored word) bool) {
		known := knownWords{x86asm.RDI: {origin: firstArgument}}
		for at, inst := range instructions(code) {
			next := int64(at + inst.Len)
			// An exchange is how a sequentially consistent store is compiled.
			to, isMemory := inst.Args[0].(x86asm.Mem)
			from, isRegister := inst.Args[1].(x86asm.Reg)
			if (inst.Op == x86asm.MOV || inst.Op == x86asm.XCHG) && isMemory && isRegister && inst.MemBytes == 8 {
				if target := known.address(to, next); target.origin != unknownWord && !yield(target, known[from]) {
					return
				}
			}
			known.step(inst, next)
		}
	}
}

func (k knownWords) address(m x86asm.Mem, next int64) word {
	displacement := int64(int32(m.Disp))
	switch base := k[m.Base]; {
	case m.Index != 0 || m.Segment != 0:
	case m.Base == x86asm.RIP:
		return word{origin: addressOfGlobal, global: next + displacement}
	case base.origin == addressOfGlobal || base.origin == contentOfGlobal:
		base.offset += displacement
		return base
	}
	return word{}
}

func (k knownWords) step(inst x86asm.Inst, next int64) {
	switch inst.Op {
	case x86asm.NOP, x86asm.PUSH, x86asm.CMP, x86asm.TEST, x86asm.MFENCE:
	case x86asm.CALL:
		maps.DeleteFunc(k, func(r x86asm.Reg, _ word) bool { return r != x86asm.RBX && r != x86asm.RBP && r < x86asm.R12 })
	case x86asm.MOV, x86asm.LEA:
		k.set(inst.Args[0], k.moved(inst, next))
	case x86asm.XCHG:
		k.set(inst.Args[0], word{})
		k.set(inst.Args[1], word{})
	case x86asm.POP, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.MOVD, x86asm.MOVQ, x86asm.MOVAPS, x86asm.MOVUPS,
		x86asm.XOR, x86asm.XORPS, x86asm.PXOR, x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR:
		k.set(inst.Args[0], word{})
	default:
		// Any other instruction may change registers that it does not name.
		if _, jumps := inst.Args[0].(x86asm.Rel); !jumps || inst.Op == x86asm.JMP {
			clear(k)
		}
	}
}

// moved returns what a MOV or an LEA gives.
func (k knownWords) moved(inst x86asm.Inst, next int64) word {
	switch from := inst.Args[1].(type) {
	case x86asm.Reg:
		return k[from]
	case x86asm.Mem:
		address := k.address(from, next)
		if inst.Op == x86asm.LEA {
			return address
		}
		if address.origin == addressOfGlobal {
			return word{origin: contentOfGlobal, global: address.global + address.offset}
		}
	}
	return word{}
}

// set gives an operand a value. A write to part of a register leaves the whole unknown.
func (k knownWords) set(operand x86asm.Arg, value word) {
	switch r, _ := operand.(x86asm.Reg); {
	case x86asm.RAX <= r && r <= x86asm.R15:
		k[r] = value
	case x86asm.AX <= r && r <= x86asm.R15L:
		delete(k, x86asm.RAX+(r-x86asm.AX)%16)
	case x86asm.AH <= r && r <= x86asm.R15B:
		delete(k, x86asm.RAX+r-x86asm.AH)
	case x86asm.AL <= r && r <= x86asm.BL:
		delete(k, x86asm.RAX+r-x86asm.AL)
	}
}
