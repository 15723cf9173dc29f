// Package smi reads the two texts in which AMD's driver reports its events: the lines of its SMI
// stream, and the log that ROCr makes of them under HSA_SVM_PROFILE.
//
// A line's shape tells its format. The kernel's version does not, since AMD ships the driver apart.
package smi

import (
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
)

// MaxLine is the size of the longest line that the driver writes.
const MaxLine = 96

// A Kind says what a line reports.
type Kind uint8

// The kinds. Up to ProcessEnd they are the driver's ids.
const (
	Unknown Kind = iota
	VMFault
	ThermalThrottle
	PreReset
	PostReset
	MigrateStart
	MigrateEnd
	PageFaultStart
	PageFaultEnd
	QueueEviction
	QueueRestore
	Unmap
	ProcessStart
	ProcessEnd
	// Dropped says that the reader's buffer overflowed.
	Dropped
	// Rescheduled is a restore that failed: the queues are still evicted.
	Rescheduled
)

// A Line is one report. Which fields apply depends on its Kind.
type Line struct {
	Kind Kind
	// Time is on CLOCK_BOOTTIME.
	Time event.Optional[int64]
	// PID is in the host's namespace or in the job's own, as the driver's age has it. TID is in the
	// host's. They are 0 where a line has none.
	PID, TID int
	// GPU is the end of a migration that is not the host, or the destination if neither is.
	GPU, From, To  event.Agent
	Address, Bytes event.Optional[uint64]
	// Trigger, Access and Outcome are as in an event.
	Trigger, Access, Outcome string
	// Error is not 0 for a migration that failed.
	Error int64
	// Count is of dropped lines or of throttles, or is the number of a reset.
	Count event.Optional[uint64]
	// Mask holds the reasons for a throttle.
	Mask uint64
	// Text is a thread's name, the cause of a reset, or the whole of an Unknown line.
	Text string
}

// The values of Access and Outcome.
const (
	Read     = "read"
	Write    = "write"
	Migrated = "migrated"
	Mapped   = "mapped"
)

func (l *Line) setEnds(from, to event.Agent) {
	l.From, l.To, l.GPU = from, to, to
	if to == (event.Agent{}) {
		l.GPU = from
	}
}

// triggers lists causes by the driver's numbers, with gtrace's name and ROCr's word for each.
type triggers []struct{ name, word string }

var (
	migrateTriggers = triggers{
		{"prefetch", "PREFETCH"}, {"gpu_fault", "PAGEFAULT_GPU"}, {"cpu_fault", "PAGEFAULT_CPU"}, {"ttm_eviction", "TTM_EVICTION"},
	}
	evictionTriggers = triggers{
		{"svm", "SVM"}, {"userptr", "USERPTR"}, {"ttm", "TTM"}, {"suspend", "SUSPEND"},
		{"criu_checkpoint", "CRIU_CHECKPOINT"}, {"criu_restore", "CRIU_RESTORE"},
	}
	unmapTriggers = triggers{
		{"mmu_notify", "MMU_NOTIFY"}, {"mmu_notify_migrate", "MMU_NOTIFY_MIGRATE"}, {"cpu_unmap", "UNMAP_FROM_CPU"},
	}
)

const unknownWord = "UNKNOWN"

func (t triggers) byNumber(n uint64) string {
	if n < uint64(len(t)) {
		return t[n].name
	}
	return "unknown_" + strconv.FormatUint(n, 10)
}

func (t triggers) byWord(word string) string {
	for _, trigger := range t {
		if trigger.word == word {
			return trigger.name
		}
	}
	return "unknown"
}

func (t triggers) word(name string) string {
	for _, trigger := range t {
		if trigger.name == name {
			return trigger.word
		}
	}
	return unknownWord
}
