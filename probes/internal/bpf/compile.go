//go:build linux

package bpf

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"unsafe"

	"github.com/gtrace/gtrace/probes/internal/probe"
)

var scratch gtraceScratch

const (
	registersAt = int(unsafe.Offsetof(scratch.Registers))
	valuesAt    = int(unsafe.Offsetof(scratch.Values))
	windowAt    = int(unsafe.Offsetof(scratch.Window))
	windowSize  = len(scratch.Window)
)

// A target is a value, and the slot of the scratch that it goes to.
type target struct {
	probe.Value
	slot int
}

// A compiler turns a record's description into the steps of a row.
type compiler struct {
	row        gtraceRow
	targets    []target
	stackShift int
}

// compile returns the row that makes a record at a site where the stack has moved by stackShift.
func compile(r *probe.Record, stackShift int) (gtraceRow, error) {
	c := compiler{stackShift: stackShift}
	for _, field := range slices.Sorted(maps.Keys(r.Fields)) {
		if r.Fields[field].Exists {
			c.targets = append(c.targets, target{r.Fields[field], int(field)})
			c.row.FieldCount = uint8(field) + 1
		}
	}
	if slots := c.addPointers(); slots > len(scratch.Values) || len(c.targets) > len(c.row.Steps) {
		return gtraceRow{}, errors.New("a record has more fields than bpf/row.h has room for")
	}
	c.addSteps()

	c.row.Kind, c.row.Flags = uint16(r.Kind), uint16(gtraceRowFlagROW_RECORDS)
	if r.OnlyOnSuccess {
		c.row.Flags |= uint16(gtraceRowFlagROW_ONLY_ON_SUCCESS)
	}
	if r.Kind.Pointers().Stack {
		c.row.Flags |= uint16(gtraceRowFlagROW_HAS_STACK)
	}
	if r.Unloads {
		c.row.Flags |= uint16(gtraceRowFlagROW_UNLOADS)
	}
	if r.BeforeStart {
		c.row.Flags |= uint16(gtraceRowFlagROW_BEFORE_START)
	}
	if r.AfterEnd {
		c.row.Flags |= uint16(gtraceRowFlagROW_AFTER_END)
	}
	if r.Text.Exists {
		c.row.Flags |= uint16(gtraceRowFlagROW_HAS_TEXT)
		c.row.Text = uint8(c.slotOf(r.Text))
	}
	if r.Link.Exists {
		c.row.Link = uint8(c.slotOf(r.Link))
	}
	return c.row, nil
}

// slotOf returns the slot that holds a value, or -1.
func (c *compiler) slotOf(v probe.Value) int {
	if i := slices.IndexFunc(c.targets, func(t target) bool { return t.Value == v }); i >= 0 {
		return c.targets[i].slot
	}
	return -1
}

// addPointers gives a slot after the fields to each pointer that is followed and is no field. In a
// full row, one that leads to a single value borrows that value's slot. It returns the number of slots in use.
func (c *compiler) addPointers() int {
	slots := int(c.row.FieldCount)
	for i := 0; i < len(c.targets); i++ {
		if c.targets[i].Depth < 2 {
			continue
		}
		switch base, _ := c.targets[i].Split(); {
		case c.slotOf(base) >= 0:
		case slots == len(scratch.Values) && c.readersOf(base) == 1:
			c.targets = append(c.targets, target{base, c.targets[i].slot})
		default:
			c.targets = append(c.targets, target{base, slots})
			slots++
		}
	}
	return slots
}

// readersOf counts the values that are reached through a pointer.
func (c *compiler) readersOf(pointer probe.Value) (count int) {
	for _, t := range c.targets {
		for v := t.Value; v.Depth > pointer.Depth; {
			if v, _ = v.Split(); v == pointer {
				count++
			}
		}
	}
	return count
}

// source returns where in the scratch the pointer to a value in memory is, and the value's offset
// from that pointer.
func (c *compiler) source(v probe.Value) (base, offset, size int) {
	pointer, hop := v.Split()
	if pointer.Depth > 0 {
		return valuesAt + 8*c.slotOf(pointer), int(hop.Offset), int(hop.Size)
	}
	offset = int(hop.Offset)
	if pointer.Register == probe.StackRegister {
		offset += c.stackShift
	}
	return placeOf(pointer.Register), offset, int(hop.Size)
}

// addSteps puts guards and pointers before what depends on them, and lets neighbours in memory share one read.
func (c *compiler) addSteps() {
	ordered := slices.SortedStableFunc(slices.Values(c.targets), func(a, b target) int {
		if order := cmp.Or(cmp.Compare(guardOf(a.Value), guardOf(b.Value)), cmp.Compare(a.Depth, b.Depth)); order != 0 || a.Depth == 0 {
			return order
		}
		aBase, aOffset, _ := c.source(a.Value)
		bBase, bOffset, _ := c.source(b.Value)
		return cmp.Or(cmp.Compare(aBase, bBase), cmp.Compare(aOffset, bOffset))
	})
	read := &c.row.Steps[0] // the step that last filled the window
	for i, t := range ordered {
		step := &c.row.Steps[i]
		step.To, step.Constant = uint8(t.slot), t.Constant
		if t.Depth == 0 {
			step.From, step.Mask = uint16(placeOf(t.Register)), mask(int(t.Width))
			continue
		}
		base, offset, size := c.source(t.Value)
		guard := cmp.Or(guardOf(t.Value), base)
		// A step always picks eight bytes, and masks them afterwards.
		if read.ReadSize == 0 || int(read.Base) != base || int(read.Guard) != guard || offset-int(read.Displacement)+8 > windowSize {
			read, step.Base, step.Guard, step.Displacement = step, uint16(base), uint16(guard), int32(offset)
		}
		within := offset - int(read.Displacement)
		read.ReadSize = max(read.ReadSize, uint8(within+size))
		step.From, step.Mask = uint16(windowAt+within), mask(size)
	}
	c.row.StepCount = uint8(len(ordered))
}

// placeOf returns where in the scratch a register is.
func placeOf(r probe.Register) int {
	if r >= probe.FirstField {
		return valuesAt + 8*int(r-probe.FirstField)
	}
	return registersAt + 8*int(r)
}

// guardOf returns where in the scratch a value's guard is, or 0.
func guardOf(v probe.Value) int {
	if !v.Guarded {
		return 0
	}
	return valuesAt + 8*int(v.Guard)
}

func mask(size int) uint64 { return 1<<(8*size) - 1 }
