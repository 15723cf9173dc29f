package job

import (
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A process's first events are held for a few steps of a job, so that they too get the rank that
// its largest communicator gives it.
const (
	rankPatience = 2 * time.Second
	maxHeld      = 4096
	// fewHeld is for a process whose launcher's word is good. A merge holds this many for every rank of a cluster.
	fewHeld = 64
)

// A worldRank works out a process's rank in the whole job.
type worldRank struct {
	// The environment's claim.
	claimed, claimedSize event.Optional[int]
	// The place in the largest communicator so far.
	commRank event.Optional[int]
	commSize int
	usesGPU  bool

	// identity is what events point to.
	identity *event.Process
	held     []*Pending
	released bool
}

func newWorldRank(info record.ProcessInfo) worldRank {
	number := func(name string) event.Optional[int] {
		n, err := strconv.Atoi(info.Environment[name])
		return event.Optional[int]{Value: n, OK: err == nil && n >= 0}
	}
	r := worldRank{identity: &event.Process{
		ID: event.ProcessID{Host: info.Host, PID: info.PID, Start: info.Start, Execs: info.Execs}, Command: info.Command,
	}}
	for _, names := range record.RankVariables {
		if rank := number(names.Rank); rank.OK {
			r.claimed, r.claimedSize = rank, number(names.Size)
			break
		}
	}
	return r
}

func (r *worldRank) update() {
	rank := r.claimed
	// A task that starts a process for each GPU hands all of them its own rank.
	outgrown := r.claimedSize.OK && r.claimedSize.Value < r.commSize
	if !rank.OK || outgrown {
		rank = r.commRank
	}
	if rank != r.identity.WorldRank && rank.OK {
		identity := *r.identity
		identity.WorldRank = rank
		r.identity = &identity
	}
}

// UsesGPU says that the process is a rank. Launchers and data workers have the same libraries and
// variables, and make no calls.
func (p *Process) UsesGPU() {
	if !p.rank.usesGPU {
		p.rank.usesGPU = true
		p.rank.update()
	}
}

// JoinCommunicator notes the process's place in a communicator.
func (p *Process) JoinCommunicator(rank, size int) {
	if size > p.rank.commSize {
		p.rank.commRank, p.rank.commSize = event.Some(rank), size
		p.rank.update()
	}
}

// WorldSize returns the size of the job, as its launcher gave it.
func (p *Process) WorldSize() event.Optional[int] { return p.rank.claimedSize }

func (p *Process) emitOrHold(e *Pending) {
	e.serial = 0
	if p.rank.released {
		e.Process = p.rank.identity
		p.job.Emit(e)
		return
	}
	p.rank.held = append(p.rank.held, e)
	p.releaseIfDue()
}

func (p *Process) releaseIfDue() {
	held := p.rank.held
	if len(held) >= maxHeld || len(held) == fewHeld && p.hasRankOfItsOwn() || len(held) > 0 && p.job.Now-held[0].Time > int64(rankPatience) {
		p.release()
	}
}

// hasRankOfItsOwn reports whether the launcher has told the GPU processes of this host apart.
func (p *Process) hasRankOfItsOwn() bool {
	same, others := 0, 0
	for _, other := range p.job.processes {
		if other.rank.usesGPU && other.rank.claimed == p.rank.claimed {
			same++
		} else if other.rank.usesGPU {
			others++
		}
	}
	return p.rank.claimed.OK && same == 1 && others > 0
}

func (p *Process) release() {
	held := p.rank.held
	p.rank.held, p.rank.released = nil, true
	for _, e := range held {
		p.emitOrHold(e)
	}
}
