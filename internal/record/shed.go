package record

import "github.com/gtrace/gtrace/internal/event"

// Shed says which groups of a process's probes are out from now on. It is written before they are taken out
// and after they are all back, so any record of theirs in between is one of an unknown number. Each segment
// restates it.
const Shed Kind = 20

// The fields of a Shed record.
const (
	ShedGroups Field = iota
	// ShedSerial grows with each change. A restatement may be overtaken by one.
	ShedSerial
	// ShedLimit is the limit on the overhead, in millionths.
	ShedLimit
	// ShedHasPlans is 1 if the process's NCCL gives Plan records.
	ShedHasPlans
)

// CallGroupShift is where a function's Group is in its CallFlags.
const CallGroupShift = 8

// A Group is the probes that are taken out together to limit the overhead.
type Group uint8

// The groups. Their numbers are in captures.
const (
	// Kept is never shed: collectives, graphs, names, Python's collector, and all that is rare.
	Kept Group = iota
	Waits
	// StreamOrder is the events by which streams wait for each other.
	StreamOrder
	Polls
	// Work is launches and copies, with CUPTI's times and AMD's doorbells and signals.
	Work
	Products
	Memory
	Ranges
	// Network is NCCL's network thread, and a profiler plugin that is not gtrace's.
	Network
	Profiler

	GroupCount
)

var groupNames = [GroupCount]string{
	Waits: event.ShedWaits, StreamOrder: event.ShedStreamOrder, Polls: event.ShedPolls, Work: event.ShedKernels, Products: "products",
	Memory: "allocations", Ranges: "ranges", Network: "NCCL progress", Profiler: "profiler records",
}

// Groups is a set of groups.
type Groups uint64

// Set returns the set of this group alone.
func (g Group) Set() Groups { return 1 << g }

// Has reports whether a group is in the set.
func (s Groups) Has(g Group) bool { return s&g.Set() != 0 }

// Names returns what people call the groups.
func (s Groups) Names() (names []string) {
	for g := Kept + 1; g < GroupCount; g++ {
		if s.Has(g) {
			names = append(names, groupNames[g])
		}
	}
	return names
}
