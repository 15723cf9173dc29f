package machine

import "golang.org/x/arch/x86/x86asm"

// JumpThroughTable recognises a function that loads a table's address from a variable and jumps to
// one of its entries. Compilers may move arguments about first, and leave them as they were.
func JumpThroughTable(code []byte) (Pointer, bool) {
	held := map[x86asm.Arg]Pointer{}
	member := func(at x86asm.Mem) (Pointer, bool) {
		table, ok := held[at.Base]
		return Pointer{Global: table.Global, Members: []int{int(int32(at.Disp))}}, ok && table.Members == nil && at.Index == 0
	}
	for at, inst := range instructions(code) {
		switch inst.Op {
		case x86asm.NOP, x86asm.PUSH, x86asm.POP:
		case x86asm.MOV, x86asm.MOVZX:
			from, isMemory := inst.Args[1].(x86asm.Mem)
			if entry, ok := member(from); isMemory && ok {
				held[inst.Args[0]] = entry
			} else if isMemory && from.Base == x86asm.RIP {
				held[inst.Args[0]] = Pointer{Global: int64(at+inst.Len) + int64(int32(from.Disp))}
			} else {
				delete(held, inst.Args[0])
			}
		case x86asm.JMP:
			if to, isMemory := inst.Args[0].(x86asm.Mem); isMemory {
				return member(to)
			}
			entry := held[inst.Args[0]]
			return entry, entry.Members != nil
		default:
			return Pointer{}, false
		}
	}
	return Pointer{}, false
}
