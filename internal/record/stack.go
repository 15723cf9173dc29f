package record

// The kinds that give a call its stack. They belong to no library.
const (
	// RawStack has a code object and an instruction for each frame as its tail. The recorder turns it
	// into a Stack, so no capture holds one.
	RawStack Kind = 15
	// Stack comes before the record of a call, and has the same thread and time.
	Stack Kind = 16
	// DefineStack has a 32-bit id for each frame as its tail, innermost first.
	DefineStack Kind = 17
	// DefineFrame has the frame's text as its tail.
	DefineFrame Kind = 18
	// CalledFrom is a call to a runtime, which is about to make the one in the driver that is recorded.
	CalledFrom Kind = 19
)

// The fields of RawStack records.
const (
	// RawOwnFrames counts the thread's own. The rest are those of a thread that may be inside backward().
	RawOwnFrames Field = iota
	RawTruncated
)

// The fields of Stack, DefineStack and DefineFrame records.
const (
	// StackID is never given to another of the process's stacks, or to another of its frames.
	StackID Field = iota
	// StackBorrowed is there in a DefineStack record if some of its frames are another thread's.
	StackBorrowed
)

// CallerAddress is where a CalledFrom will return to.
const CallerAddress Field = 0
