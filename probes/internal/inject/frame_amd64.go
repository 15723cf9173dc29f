//go:build linux

package inject

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	redZone       = 128
	minXstateSize = 576
)

// A kernelFrame is the kernel's struct rt_sigframe.
type kernelFrame struct {
	ReturnAddress                        uint64
	Flags, Link                          uint64
	StackAddress, StackFlags, StackSize  uint64
	R8, R9, R10, R11, R12, R13, R14, R15 uint64
	Rdi, Rsi, Rbp, Rbx, Rdx, Rax, Rcx    uint64
	Rsp, Rip, Eflags                     uint64
	Cs, Gs, Fs, Ss                       uint16
	_                                    [4]uint64
	Extended                             uint64
	_                                    [8]uint64
	SignalMask                           uint64
	_                                    [128]byte
}

// signalFrame returns what rt_sigreturn needs to bring the thread back, and where that belongs.
func (s threadState) signalFrame(l *layout, g gadgets) (address uint64, data []byte) {
	const (
		hasXstateAndSS = 0x7
		// rt_sigreturn ignores an invalid alternate stack, and so leaves the thread's own as it is.
		invalidStackFlags = 0x7fff
	)
	r := s.registers.restarted(l)
	extended := extendedForFrame(s.extended)
	extendedAt := (r.Rsp - redZone - uint64(len(extended))) &^ 63
	frame := kernelFrame{
		ReturnAddress: g.signalReturn, Flags: hasXstateAndSS, StackFlags: invalidStackFlags,
		R8: r.R8, R9: r.R9, R10: r.R10, R11: r.R11, R12: r.R12, R13: r.R13, R14: r.R14, R15: r.R15,
		Rdi: r.Rdi, Rsi: r.Rsi, Rbp: r.Rbp, Rbx: r.Rbx, Rdx: r.Rdx, Rax: r.Rax, Rcx: r.Rcx,
		Rsp: r.Rsp, Rip: r.Rip, Eflags: r.Eflags, Cs: uint16(r.Cs), Ss: uint16(r.Ss),
		Extended: extendedAt, SignalMask: s.signalMask,
	}
	address = (extendedAt-uint64(binary.Size(frame)))&^15 - 8 // as after a call
	data = make([]byte, extendedAt-address)
	_, _ = binary.Encode(data, binary.LittleEndian, frame) // the size fits
	return address, append(data, extended...)
}

// restarted does for an interrupted system call what the kernel would on the way out.
func (r registers) restarted(l *layout) registers {
	if !r.inCall() || !slices.Contains([]int64{restartSys, restartNoIntr, restartNoHand, restartBlock}, int64(r.Rax)) {
		return r
	}
	r.Rip -= syscallSize
	r.Rax = r.Orig_rax
	// After rt_sigreturn, restart_syscall gives EINTR. The first call is better, if the code shows it.
	if mov := l.constant(r.Rip-5, 5); r.Rax == unix.SYS_RESTART_SYSCALL && mov[0] == 0xb8 {
		switch number := binary.LittleEndian.Uint32(mov[1:]); number {
		case unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_POLL:
			r.Rax = uint64(number)
		}
	}
	return r
}

// extendedForFrame turns ptrace's form of the XSAVE area into a signal frame's, which describes
// itself. If the kernel doubts that description, it silently restores only x87 and SSE.
func extendedForFrame(area []byte) []byte {
	const (
		descriptionAt, inUseAt = 464, 512
		magic1, magic2         = 0x46505853, 0x46505845
		tileData, tileDataSize = 1 << 18, 8192
	)
	order := binary.LittleEndian
	features, size := order.Uint64(area[descriptionAt:]), len(area)
	framed := order.AppendUint32(slices.Clone(area), magic2)
	// A thread that has never used AMX has no room for its tiles, which come last. Some kernels seek
	// the end mark by the thread's own size, so it stays at the full size too.
	if features&tileData != 0 && order.Uint64(area[inUseAt:])&tileData == 0 {
		features, size = features&^tileData, size-tileDataSize
		order.PutUint32(framed[size:], magic2)
	}
	description := framed[descriptionAt:inUseAt]
	clear(description)
	order.PutUint32(description, magic1)
	order.PutUint32(description[4:], uint32(size+4))
	order.PutUint64(description[8:], features)
	order.PutUint32(description[16:], uint32(size))
	return framed
}
