package cfi

import "errors"

// DWARF's numbers for registers.
const (
	BP = 6
	SP = 7
	PC = 16

	numRegisters = 17
)

// Registers are a frame's, by DWARF's numbers.
type Registers [numRegisters]struct {
	Value uint64
	Known bool
}

// Set makes a register known.
func (r *Registers) Set(register int, value uint64) {
	r[register].Value, r[register].Known = value, true
}

// The reasons for which a frame gives no caller.
var (
	ErrOutermost     = errors.New("the frame has no caller")
	ErrUnreadable    = errors.New("in a signal handler, or in code whose callers cannot be told")
	ErrNeedsRegister = errors.New("in code whose callers cannot be told")
)

// Caller returns the registers of the frame that called the one at pc. stack reads a word of the thread's stack.
func (f Function) Caller(pc uint64, registers Registers, stack func(address uint64) (uint64, bool)) (Registers, error) {
	rules, ok := f.rulesAt(pc)
	switch {
	case ok && rules.registers[PC].kind == undefined:
		return registers, ErrOutermost
	case !ok || rules.registers[PC].kind != saved || rules.baseRegister >= numRegisters:
		return registers, ErrUnreadable
	case !registers[rules.baseRegister].Known:
		return registers, ErrNeedsRegister
	}
	base := registers[rules.baseRegister].Value + uint64(rules.baseOffset)
	if base <= registers[SP].Value {
		return registers, ErrUnreadable
	}
	for i, r := range rules.registers {
		switch r.kind {
		case unchanged:
		case saved:
			value, ok := stack(base + uint64(r.offset))
			if !ok {
				return registers, ErrUnreadable
			}
			registers.Set(i, value)
		default:
			registers[i].Known = false
		}
	}
	registers.Set(SP, base)
	return registers, nil
}
