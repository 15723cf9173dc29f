// Package cpython reads the CPython interpreter of a live process.
package cpython

// A Layout says how to get from a thread to its frames. Offsets are in bytes, and one that a version
// lacks is Absent.
type Layout struct {
	// ThreadState is where, from its pthread_t, a thread keeps the address of its PyThreadState even
	// while it has released the GIL.
	ThreadState int

	// In a PyThreadState. ThreadID is the pthread_t. Frame is the innermost frame, or where CFrame is
	// not Absent, points to a struct that has it at that offset. Chunk is the start of the piece of the
	// data stack that is in use.
	ThreadID, Frame, CFrame, Chunk int

	// In a frame. Instruction is InstructionSize bytes long: an index, or a pointer into the code.
	Previous, Code, Instruction, InstructionSize int
	// A frame whose byte at Owner is FirstShimOwner or more is the interpreter's own, and no call.
	Owner, FirstShimOwner int
}

// Absent is the offset of what a version does not have.
const Absent = -1

// A RawFrame is a frame's two words, as the Layout finds them.
type RawFrame struct{ Code, Instruction uint64 }

// A Frame is a place in Python source.
type Frame struct {
	Function, File string
	// Line is 0 if the instruction has none.
	Line int
	// Hidden marks a frame that Python leaves out of its tracebacks: one that is still being set up, or
	// the one that 3.13 and later put under a call of __init__. Its other fields are empty.
	Hidden bool
}
