package perfetto

import (
	"cmp"
	"math"
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// A process is the group of rows of one traced process. It is described last, because Perfetto
// keeps the first name that it reads and the rank may be known only at the end.
type process struct {
	event.Process
	// uuid is 0 until the process makes a call, and so earns a group.
	uuid uint64
	// pid is the one that Perfetto is told.
	pid      int32
	slices   int
	coverage flatRow
	// hasQueues is set once a packet has shown that the process uses an AMD GPU.
	hasQueues bool
	// latestReplay is the Time of the latest replay whose nodes were seen, and replayStream is the
	// stream of the latest that may still be followed by its nodes.
	latestReplay int64
	replayStream *stream
}

// process returns the state of p. All events that concern no one process share one.
func (w *Writer) process(p *event.Process) *process {
	if p == nil {
		p = &event.Process{}
	}
	proc, isNew := w.processes.get(p.ID)
	if isNew {
		proc.ID = p.ID
		proc.coverage = flatRow{name: "trace coverage", parent: w.remarks, deferred: true}
	}
	if p.Command != "" {
		proc.Command = p.Command
	}
	// An event that was held back may know less than those before it.
	if p.WorldRank.OK {
		proc.WorldRank = p.WorldRank
	}
	return proc
}

func (w *Writer) openGroup(p *process) {
	p.uuid, p.pid = w.enc.newUUID(), w.pids.claim(p.ID.PID)
	p.coverage.place(w.enc, p.uuid)
}

func (w *Writer) retireProcess(p *process) {
	if p.uuid == 0 {
		p.coverage.place(w.enc, w.remarks)
		return
	}
	w.enc.describe(track{uuid: p.uuid, pid: p.pid, name: p.name(), order: p.order()})
}

// name leaves the pid out where the UI appends the right one.
func (p *process) name() string {
	name := cmp.Or(p.Command, "process")
	if p.WorldRank.OK {
		name = "rank " + strconv.Itoa(p.WorldRank.Value)
	} else if int(p.pid) != p.ID.PID && p.ID.PID > 0 {
		name += " (pid " + strconv.Itoa(p.ID.PID) + ")"
	}
	return text.Valid(joinName(name, p.ID.Host))
}

// order puts processes without a rank last.
func (p *process) order() int32 {
	if !p.WorldRank.OK {
		return math.MaxInt32
	}
	return int32(min(max(p.WorldRank.Value, 0), math.MaxInt32))
}

// joinName appends a detail to the name of a track, if there is one.
func joinName(name, detail string) string {
	if detail == "" {
		return name
	}
	return name + " · " + detail
}

const (
	// pidLimit is Linux's PID_MAX_LIMIT.
	pidLimit = 1 << 22
	// standInBase is a round number that no real pid reaches.
	standInBase = 10_000_000
)

// A pidSet hands out pids that are unique in the trace. Perfetto takes two processes with one pid
// for the same.
type pidSet struct {
	taken    [pidLimit / 64]uint64
	standIns int32
}

// claim returns pid itself the first time, and a stand-in after that.
func (s *pidSet) claim(pid int) int32 {
	if pid > 0 && pid < pidLimit && s.taken[pid/64]&(1<<(pid%64)) == 0 {
		s.taken[pid/64] |= 1 << (pid % 64)
		return int32(pid)
	}
	s.standIns++
	return standInBase + s.standIns
}
