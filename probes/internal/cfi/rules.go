// Package cfi finds a function's caller by the rules in .eh_frame, on x86-64.
package cfi

import (
	"bytes"
	"encoding/binary"
	"sort"
)

const (
	// maxEntrySize bounds the unwinding rules of one function.
	maxEntrySize = 64 << 10
	// maxRemembered bounds the states that rules set aside. A compiler sets aside one at a time.
	maxRemembered = 64
)

// A Table is the rules of one loaded file.
type Table struct {
	// Index is the address of its .eh_frame_hdr, or 0.
	Index uint64
	// Read returns bytes that the process does not change. What cannot be read is zero.
	Read func(address uint64, size int) []byte
}

func (t Table) word(address uint64) uint32 { return binary.LittleEndian.Uint32(t.Read(address, 4)) }

// A Function is what .eh_frame says of one.
type Function struct {
	Start, Size         uint64
	codeUnit, dataUnit  int64
	commonRules, itsOwn []byte
}

// A cursor reads DWARF's encodings. Past the end it gives zeros, and sets overrun.
type cursor struct {
	rest    []byte
	overrun bool
}

func (c *cursor) take(size uint64) []byte {
	if size > uint64(len(c.rest)) {
		c.rest, c.overrun = nil, true
		return nil
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}

func (c *cursor) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) leb128() (value uint64, bits int) {
	for more := true; more; bits += 7 {
		b := c.fixed(1)
		value |= b & 0x7f << bits
		more = b&0x80 != 0
	}
	return value, bits
}

func (c *cursor) unsigned() uint64 {
	value, _ := c.leb128()
	return value
}

func (c *cursor) signed() int64 {
	value, bits := c.leb128()
	spare := max(64-bits, 0)
	return int64(value) << spare >> spare
}

// FunctionAt finds the rules for an address. It knows only the encodings that linkers write.
func (t Table) FunctionAt(address uint64) (f Function, ok bool) {
	const usualIndex, indexHeaderSize = "\x01\x1b\x03\x3b", 12
	if t.Index == 0 || string(t.Read(t.Index, len(usualIndex))) != usualIndex {
		return f, false
	}
	column := func(row int, offset uint64) uint64 {
		return t.Index + uint64(int32(t.word(t.Index+indexHeaderSize+8*uint64(row)+offset)))
	}
	row := sort.Search(int(t.word(t.Index+8)), func(i int) bool { return column(i, 0) > address }) - 1
	if row < 0 {
		return f, false
	}
	entry := func(at uint64) cursor {
		if size := t.word(at); size <= maxEntrySize {
			return cursor{rest: t.Read(at+4, int(size))}
		}
		return cursor{}
	}
	at := column(row, 4)
	fde := entry(at)
	cie := entry(at + 4 - fde.fixed(4))
	f.Start, f.Size = at+8+uint64(int32(fde.fixed(4))), fde.fixed(4)
	fde.take(fde.unsigned())

	cie.take(5) // its id and version
	var augmentation []byte
	augmentation, cie.rest, _ = bytes.Cut(cie.rest, []byte{0})
	f.codeUnit, f.dataUnit = int64(cie.unsigned()), cie.signed()
	returnColumn := cie.unsigned()
	cie.take(cie.unsigned())
	f.commonRules, f.itsOwn = cie.rest, fde.rest
	// An S marks the frame of a signal.
	isPlain := bytes.HasPrefix(augmentation, []byte("z")) && !bytes.Contains(augmentation, []byte("S"))
	return f, isPlain && !cie.overrun && !fde.overrun && returnColumn == PC &&
		f.Start == column(row, 0) && address-f.Start < f.Size
}

// A rule says where the caller's value of a register is.
type rule struct {
	kind   ruleKind
	offset int64
}

type ruleKind int

const (
	unchanged ruleKind = iota
	saved              // at an offset from the frame's base
	undefined          // which for the pc says that there is no caller
	computed           // in a way that is not followed here
)

// frameRules are the rules at one address.
type frameRules struct {
	baseRegister uint64 // numRegisters if the base is computed
	baseOffset   int64
	registers    [numRegisters]rule
}

// The operations of DWARF's call frame information. The last three have an operand in their low bits.
const (
	cfaNop, cfaAdvance1, cfaAdvance2, cfaAdvance4                  = 0x00, 0x02, 0x03, 0x04
	cfaOffsetExtended, cfaRestoreExtended, cfaUndefined            = 0x05, 0x06, 0x07
	cfaSameValue, cfaRegister, cfaRememberState, cfaRestoreState   = 0x08, 0x09, 0x0a, 0x0b
	cfaDefine, cfaDefineRegister, cfaDefineOffset, cfaDefineByCode = 0x0c, 0x0d, 0x0e, 0x0f
	cfaExpression, cfaOffsetSigned, cfaValueExpression, cfaArgs    = 0x10, 0x11, 0x16, 0x2e
	cfaAdvance, cfaOffset, cfaRestore                              = 0x40, 0x80, 0xc0
)

func (f Function) rulesAt(address uint64) (frameRules, bool) {
	initial, ok := f.apply(f.commonRules, frameRules{}, address)
	if !ok {
		return initial, false
	}
	return f.apply(f.itsOwn, initial, address)
}

func (f Function) apply(program []byte, initial frameRules, address uint64) (frameRules, bool) {
	rules, c := initial, cursor{rest: program}
	var remembered []frameRules
	set := func(register uint64, kind ruleKind, offset int64) {
		if register < numRegisters {
			rules.registers[register] = rule{kind, offset * f.dataUnit}
		}
	}
	restore := func(register uint64) {
		if register < numRegisters {
			rules.registers[register] = initial.registers[register]
		}
	}
	for at := f.Start; at <= address && len(c.rest) > 0; {
		operation, operand := c.fixed(1), uint64(0)
		if operation >= cfaAdvance {
			operation, operand = operation&0xc0, operation&0x3f
		}
		switch operation {
		case cfaNop:
		case cfaAdvance:
			at += operand * uint64(f.codeUnit)
		case cfaAdvance1, cfaAdvance2, cfaAdvance4:
			at += c.fixed(1<<(operation-cfaAdvance1)) * uint64(f.codeUnit)
		case cfaOffset:
			set(operand, saved, int64(c.unsigned()))
		case cfaOffsetExtended:
			set(c.unsigned(), saved, int64(c.unsigned()))
		case cfaOffsetSigned:
			set(c.unsigned(), saved, c.signed())
		case cfaRestore:
			restore(operand)
		case cfaRestoreExtended:
			restore(c.unsigned())
		case cfaUndefined:
			set(c.unsigned(), undefined, 0)
		case cfaSameValue:
			set(c.unsigned(), unchanged, 0)
		case cfaRegister:
			set(c.unsigned(), computed, 0)
			c.unsigned()
		case cfaExpression, cfaValueExpression:
			set(c.unsigned(), computed, 0)
			c.take(c.unsigned())
		case cfaRememberState:
			if len(remembered) == maxRemembered {
				return rules, false
			}
			remembered = append(remembered, rules)
		case cfaRestoreState:
			if len(remembered) == 0 {
				return rules, false
			}
			rules, remembered = remembered[len(remembered)-1], remembered[:len(remembered)-1]
		case cfaDefine:
			rules.baseRegister, rules.baseOffset = c.unsigned(), int64(c.unsigned())
		case cfaDefineRegister:
			rules.baseRegister = c.unsigned()
		case cfaDefineOffset:
			rules.baseOffset = int64(c.unsigned())
		case cfaDefineByCode:
			rules.baseRegister = numRegisters
			c.take(c.unsigned())
		case cfaArgs:
			c.unsigned()
		default:
			return rules, false
		}
	}
	return rules, !c.overrun
}
