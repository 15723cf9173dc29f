//go:build linux && amd64

package inject

import (
	"encoding/binary"
	"errors"
)

const maxFrames = 1024

// A frame is a call that has not returned.
type frame struct {
	module   *module
	function uint64
}

// frameRegisters are a frame's registers by DWARF's numbers.
type frameRegisters [dwarfRegisters]struct {
	value uint64
	known bool
}

func (r *frameRegisters) set(register int, value uint64) {
	r[register].value, r[register].known = value, true
}

var (
	errUnreadableStack = errors.New("in a signal handler, or in code whose callers cannot be told")
	errNeedsRegister   = errors.New("in code whose callers cannot be told")
)

// unwind returns all of a thread's frames, the innermost first. It fails unless it gets to the one
// that says that it has no caller, and it does not pass the frame of a signal.
func (l *layout) unwind(registers frameRegisters) (frames []frame, err error) {
	// A return address may be past the end of its function, but the first pc is not.
	for back := uint64(0); len(frames) < maxFrames; back = 1 {
		pc := registers[dwarfPC].value - back
		module := l.moduleAt(pc)
		if module == nil {
			break
		}
		f, ok := module.functionAt(pc)
		if !ok {
			break
		}
		frames = append(frames, frame{module, f.start})
		rules, ok := f.rulesAt(pc)
		if ok && rules.registers[dwarfPC].kind == undefined {
			return frames, nil
		}
		if !ok || rules.registers[dwarfPC].kind != saved || rules.baseRegister >= dwarfRegisters {
			break
		}
		if registers, err = l.caller(registers, rules); err != nil {
			return nil, err
		}
	}
	return nil, errUnreadableStack
}

func (l *layout) caller(registers frameRegisters, rules frameRules) (frameRegisters, error) {
	if !registers[rules.baseRegister].known {
		return registers, errNeedsRegister
	}
	base := registers[rules.baseRegister].value + uint64(rules.baseOffset)
	// Only private memory is read, since reading a device's could disturb it.
	if _, isPrivate := l.mappingAt(base - 1); !isPrivate || base <= registers[dwarfSP].value {
		return registers, errUnreadableStack
	}
	var word [8]byte
	for i, r := range rules.registers {
		switch r.kind {
		case unchanged:
		case saved:
			if l.read(base+uint64(r.offset), word[:]) != nil {
				return registers, errUnreadableStack
			}
			registers.set(i, binary.LittleEndian.Uint64(word[:]))
		default:
			registers[i].known = false
		}
	}
	registers.set(dwarfSP, base)
	return registers, nil
}
