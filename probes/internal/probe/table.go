package probe

import (
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/machine"
)

// A Table is all that gtrace probes in one library.
type Table struct {
	// Name is the library's name, for people.
	Name  string
	Calls []Call
	// Inspect, if set, adapts the table to one build of the library.
	Inspect func(*elffile.File, elffile.Functions) Build
	// AlsoNeeds lists the functions that Inspect looks at, beyond those of Calls.
	AlsoNeeds []string
	// AddressFlag marks the addresses in a file that has the library, where the decoder must know them.
	AddressFlag uint64
	// OnlyTimes marks a library that gives the times of work that others count. It is no reason to trace
	// a process, and no call is missed while it has no probes.
	OnlyTimes bool
	// ByVariables marks a library whose functions have no fixed names. Inspect is shown every file, and
	// gives Variables for one that has the library.
	ByVariables bool
}

// A Build is a Table as it applies to one file.
type Build struct {
	Calls []Call
	// Detail tells the user which build it is and how well it can be read.
	Detail string
	// Notes say what cannot be seen in it.
	Notes []record.NoteInfo
	// MayForward marks what may be a shim with the library's function names. It is probed only if
	// the process has no better match, since each call would otherwise count twice.
	MayForward bool
	// Version is as the library numbers itself, or 0.
	Version int
	// Variables holds the file's addresses of those that are read in the live process.
	Variables map[string]uint64
}

// A Call is one function and the records that it gives.
type Call struct {
	Symbol string
	// Entry is sent when the function is called, and Return when it returns. A return probe doubles
	// the cost, and aborts the job if a C++ exception crosses it: use one only on a C function that
	// blocks or whose result is needed.
	Entry, Return *Record
	// PerThread says that stream 0 means the calling thread's own stream.
	PerThread bool
	// OnlyNames marks a call without which nothing is missed but a kernel's name.
	OnlyNames bool
	// NotBeside leaves the call alone in a file that also defines this function.
	NotBeside string
	// Nests marks a call with a Return that may call other probed functions.
	Nests bool
	// SetsSignal marks a function of ROCr's whose first two arguments are a signal and its new value.
	// It has no Entry: a program of its own reads the signal, and the packets behind a doorbell.
	SetsSignal bool
	// GivesClock marks a call that is worth its cost only where the driver cannot be asked for the
	// GPU's clock.
	GivesClock bool
	// ShedWith is its Group, where that does not follow from the kind of its record.
	ShedWith record.Group
	// Semaphore is the offset in the file of a USDT semaphore, which the kernel raises while the probe is in.
	Semaphore uint64
	// Via puts the probe on the function that this one leads to, in whichever file that is.
	Via *Indirection
}

// An Indirection finds a function that only the live process can name.
type Indirection struct {
	// Find reads from the symbol's code where the pointer to the function is kept. While that pointer
	// is null, it is read again from time to time.
	Find func(code []byte) (machine.Pointer, bool)
	// Stub says that the symbol only jumps there. It is probed itself if the pointer cannot be found,
	// or leads out of the library, to a tool that has hooked it.
	Stub bool
	// Unfound and Unset say what is missed if there is no such pointer, and while it is null. Either
	// may be empty.
	Unfound, Unset record.NoteInfo
}

// Fields says where each field of a record comes from.
type Fields map[record.Field]Value

// A Record is what one hit sends.
type Record struct {
	Kind   record.Kind
	Fields Fields
	// Text is one of Fields, and points to the string that becomes the tail.
	Text Value
	// OnlyOnSuccess drops a Return record unless the function returned 0.
	OnlyOnSuccess bool
	// Unloads marks the Entry of a call that frees GPU code.
	Unloads bool
	// BeforeStart and AfterEnd have it sent also while the trace is being prepared, and finished.
	BeforeStart, AfterEnd bool
	// Link is one of Fields, and points to the first node of a list, or in a node to the next.
	Link Value
	// Node is the record sent for each node of that list. Its Arg(0) points to the node.
	Node *Record
}

// Returned is the Return of a call whose status is all that is needed.
var Returned = ReturnedWith(Fields{})

// ReturnedWith returns the record that ends a call, with its status and more fields.
func ReturnedWith(fields Fields) *Record {
	fields[record.ReturnStatus] = Result.Int()
	return &Record{Kind: record.Return, Fields: fields}
}

// WithTwins adds each call's twin, which a program built with per-thread default streams calls.
func WithTwins(suffix string, groups ...[]Call) []Call {
	calls := slices.Concat(groups...)
	for _, twin := range calls {
		twin.Symbol += suffix
		twin.PerThread = true
		calls = append(calls, twin)
	}
	return calls
}
