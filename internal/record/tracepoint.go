package record

import (
	"strings"
)

// The kinds of the driver's tracepoints. Their envelopes say when gtrace read them.
const (
	// Tracepoint is one hit, with a TracepointHit as its tail.
	Tracepoint Kind = 256
	// TracepointBreak says that hits of the process may be missing, so that no start from before
	// TracepointUntil can be paired with an end that follows the record.
	TracepointBreak Kind = 257
	// TracepointLost counts missing hits. For no process, they did not fit in the kernel's ring and may
	// have been anyone's. For a process, they are its own and found no room in the recorder.
	TracepointLost Kind = 258
)

// The fields of tracepoint records.
const (
	// TracepointTime is when the tracepoint fired, or when a loss began.
	TracepointTime Field = iota
	// TracepointTask is the task that ran it, by its id on the host. It may be a worker of the kernel.
	TracepointTask
	// TracepointThread is that task's id in gtrace's namespace, if it is a thread of the process.
	TracepointThread
	// TracepointPhase is there for a tracepoint that is one of a pair.
	TracepointPhase
	// TracepointUntil is when a loss was over.
	TracepointUntil
	// TracepointCount is absent where the kernel cannot count what it has lost.
	TracepointCount
)

// The values of TracepointPhase.
const (
	PhaseStart = 1
	PhaseEnd   = 2
)

// The endings of the names of a pair of tracepoints.
const (
	StartSuffix = "_start"
	EndSuffix   = "_end"
)

// A TracepointHit holds the names with the values, since the fields differ between drivers.
type TracepointHit struct {
	// Name is "system:name".
	Name   string
	Values []TracepointValue
}

// A TracepointValue is a field as text: a decimal number, a string, or numbers as in "[1,2]".
type TracepointValue struct{ Name, Text string }

// Tail returns the hit's name and then each name=text, with NULs between them.
func (h TracepointHit) Tail() []byte {
	tail := []byte(h.Name)
	for _, v := range h.Values {
		tail = append(tail, "\x00"+v.Name+"="+v.Text...)
	}
	return tail
}

// ParseTracepointHit reads a tail. Any bytes give some hit.
func ParseTracepointHit(tail []byte) TracepointHit {
	parts := strings.Split(string(tail), "\x00")
	h := TracepointHit{Name: parts[0]}
	for _, part := range parts[1:] {
		name, text, _ := strings.Cut(part, "=")
		h.Values = append(h.Values, TracepointValue{name, text})
	}
	return h
}
