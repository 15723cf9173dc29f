//go:build linux

package inject

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"
	"unsafe"

	"golang.org/x/arch/x86/x86asm"
)

const machine = elf.EM_X86_64

func (s status) hasShadowStack() bool {
	return strings.Contains(s.field("x86_Thread_features"), "shstk")
}

// gadgets are instructions of libc's, which let a thread make calls before it has any code of gtrace's.
type gadgets struct {
	systemCall   uint64 // syscall; ret
	signalReturn uint64 // mov $SYS_rt_sigreturn, %rax; syscall
}

const syscallSize = 2

func (g *gadgets) find(p *process, libc []mapping) error {
	const maxCodeSize = 16 << 20
	for _, m := range libc {
		code := make([]byte, min(m.end-m.start, maxCodeSize))
		if err := p.read(m.start, code); err != nil {
			return fmt.Errorf("read its libc: %w", err)
		}
		// Whole functions are sought, since a uprobe can change the middle of what is no instruction.
		for _, number := range []byte{110, 102, 107, 104, 108} { // getppid, getuid and their like
			if i := bytes.Index(code, []byte{0xb8, number, 0, 0, 0, 0x0f, 0x05, 0xc3}); i >= 0 {
				g.systemCall = m.start + uint64(i) + 5
				break
			}
		}
		for _, restorer := range []string{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", "\xb8\x0f\x00\x00\x00\x0f\x05"} {
			if i := bytes.Index(code, []byte(restorer)); i >= 0 {
				g.signalReturn = m.start + uint64(i)
				break
			}
		}
	}
	if g.systemCall == 0 || g.signalReturn == 0 {
		return refuse(Unsupported, "its libc lacks the usual code for system calls")
	}
	return nil
}

// jumpTargets returns where a function's unconditional jumps lead.
func jumpTargets(code []byte, address uint64) (targets []uint64) {
	const endbr64 = "\xf3\x0f\x1e\xfa"
	for at := len(code) - len(bytes.TrimPrefix(code, []byte(endbr64))); at < len(code); {
		instruction, err := x86asm.Decode(code[at:], 64)
		if err != nil || instruction.Op == x86asm.INT { // after a uprobe comes part of an instruction
			break
		}
		at += instruction.Len
		if distance, isDirect := instruction.Args[0].(x86asm.Rel); isDirect && instruction.Op == x86asm.JMP {
			targets = append(targets, address+uint64(at)+uint64(distance))
		}
	}
	return targets
}

const (
	// threadCodeAt is where loaderThread is in the page that starts with loaderSpawn.
	threadCodeAt = 256
)

func loaderAddresses() (spawn, thread unsafe.Pointer)

// loaderCode returns the code that runs in the process. Each of its two functions ends with four ud2.
func loaderCode() []byte {
	code := func(start unsafe.Pointer) []byte {
		size := 0
		for *(*[8]byte)(unsafe.Add(start, size)) != [8]byte{0x0f, 0x0b, 0x0f, 0x0b, 0x0f, 0x0b, 0x0f, 0x0b} {
			size++
		}
		return unsafe.Slice((*byte)(start), size)
	}
	spawn, thread := loaderAddresses()
	page := make([]byte, threadCodeAt)
	copy(page, code(spawn))
	return append(page, code(thread)...)
}
