package metrics

import (
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

// State is what no event tells.
type State struct {
	// Processes are those that are alive. No other has series.
	Processes []Process

	Probed, AttachFailures int
	Records, Lost, Skipped uint64
	Overhead               event.Optional[float64]
	Shed                   []string

	KeptBytes int
	Kept      time.Duration

	Stalls uint64
	// Hangs are the findings on a stall that still lasts.
	Hangs []Hang
	// Dumps goes by reason.
	Dumps   map[string]Dumps
	Dumping bool
	// LastDump is zero before the first.
	LastDump     time.Time
	LastDumpTook time.Duration
}

// A Process is one that is being recorded.
type Process struct {
	ID      event.ProcessID
	Command string
	// Idle is the time since its last progress, if that is known.
	Idle    event.Optional[time.Duration]
	Stalled bool
}

// A Hang is one finding of a verdict.
type Hang struct{ Cause, AtFault string }

// Dumps counts those of one reason.
type Dumps struct{ Written, Failed uint64 }
