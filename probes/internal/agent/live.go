package agent

import (
	"encoding/binary"
	"io"
)

// A Live is the agent in one process. It only reads, and is safe for concurrent use.
type Live struct {
	memory           io.ReaderAt
	state, semaphore uint64
}

// At returns the agent whose Build has these variables, or nil if it cannot be woken.
func At(memory io.ReaderAt, bias uint64, variables map[string]uint64) *Live {
	if len(variables) == 0 {
		return nil
	}
	return &Live{memory, bias + variables[stateVariable], bias + variables[semaphoreVariable]}
}

// State returns the zero State once the process has ended.
func (l *Live) State() (s State) {
	l.read(l.state, &s)
	return s
}

// Wanted reports whether any tracer holds the semaphore up.
func (l *Live) Wanted() bool {
	var count uint16
	l.read(l.semaphore, &count)
	return count != 0
}

func (l *Live) read(address uint64, to any) {
	_ = binary.Read(io.NewSectionReader(l.memory, int64(address), int64(binary.Size(to))), binary.LittleEndian, to)
}
