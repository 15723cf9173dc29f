// Package machine reads a function's instructions: where a probe is cheapest, and which offsets a
// stripped library uses.
package machine

// A Site is where in a function a probe goes.
type Site struct {
	Offset int
	// StackShift is how far the stack pointer has moved down by then.
	StackShift int
	// Stepped says that the kernel cannot emulate the instruction, and has to single-step it at
	// many times the cost.
	Stepped bool
}

// A Load is an instruction that reads a struct member through a pointer in a register.
type Load struct{ Offset, Size int }

// A Pointer is a place in a process's memory that holds an address.
type Pointer struct {
	// Global is the distance from a function's start to a variable.
	Global int64
	// Members are followed from there: the variable points to a struct, whose member at the first
	// offset points to the next.
	Members []int
}
