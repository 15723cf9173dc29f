// Package probe is the language in which each library's table says what to probe and what to read.
package probe

import "github.com/gtrace/gtrace/internal/record"

// A Register is a slot of struct registers in bpf/registers.h.
type Register uint8

// The slots after those of the arguments.
const (
	StackRegister Register = 8 + iota
	linkRegister
	resultRegister
	enteredRegister
)

// FirstField is the first of the slots that stand for a record's own fields.
const FirstField Register = 32

// maxHops is the longest chain of pointers that a Value follows.
const maxHops = 3

// A Hop reads Size bytes at Offset from the value before it.
type Hop struct {
	Offset int32
	Size   uint8
}

// A Value says where a probe finds a number: in a register, or some hops on from it. The zero
// Value is nowhere, and leaves its field absent. Values can be compared.
type Value struct {
	Register Register
	// Width is how many bytes of the register count. It is 0 for a constant.
	Width    uint8
	Constant uint32
	Depth    int
	Hops     [maxHops]Hop
	Exists   bool
	// Guard is the field that If was given, if Guarded.
	Guard   record.Field
	Guarded bool
}

// Values that any call has.
var (
	Stack = inRegister(StackRegister)
	// Result and Entered, the time of the call, are there only when it returns.
	Result  = inRegister(resultRegister)
	Entered = inRegister(enteredRegister)
)

func inRegister(r Register) Value { return Value{Register: r, Width: 8, Exists: true} }

// Constant returns a value that the table itself gives.
func Constant[T ~int | ~uint64](n T) Value { return Value{Constant: uint32(n), Exists: true} }

// Arg returns the function's nth integer or pointer argument, counting from 0.
func Arg(n int) Value {
	if n < argumentRegisters {
		return inRegister(Register(n))
	}
	return Stack.At(firstStackArgument+8*(n-argumentRegisters), 8)
}

// Previous returns a field as it stands. In a list that is how the record before left it, until this
// one sets it. Values that need no read are set first, in the order of their fields.
func Previous(f record.Field) Value { return inRegister(FirstField + Register(f)) }

// Int narrows a value to a C int. The rest of its register or stack slot holds garbage.
func (v Value) Int() Value {
	if v.Depth == 0 {
		v.Width = 4
	} else {
		v.Hops[v.Depth-1].Size = 4
	}
	return v
}

// At returns the size bytes at an offset from where v points.
func (v Value) At(offset, size int) Value {
	if !v.Exists {
		return Value{}
	}
	v.Hops[v.Depth] = Hop{Offset: int32(offset), Size: uint8(size)}
	v.Depth++
	return v
}

// Plus returns the address at an offset from where v points. It costs no read, and no hop may follow.
func (v Value) Plus(offset int) Value {
	v.Constant += uint32(offset)
	return v
}

// If makes the hops from a register depend on another field of the record not being 0. It spares
// the job reads that would say nothing.
func (v Value) If(field record.Field) Value {
	v.Guard, v.Guarded = field, true
	return v
}

// A Member is a place in a struct. The zero Member is one that the struct lacks.
type Member struct{ Offset, Size int }

// Member returns a member of the struct to which v points.
func (v Value) Member(m Member) Value {
	if m.Size == 0 {
		return Value{}
	}
	return v.At(m.Offset, m.Size)
}

// Split returns the pointer that the last hop starts from, and that hop.
func (v Value) Split() (Value, Hop) {
	v.Depth--
	last := v.Hops[v.Depth]
	v.Hops[v.Depth] = Hop{}
	return v, last
}
