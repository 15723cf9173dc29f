package hang

import (
	"fmt"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// A deadRank is a process of the job's that has ended.
type deadRank struct {
	*event.DeadState
	host string
	rank event.Optional[int]
	// comm is the largest whose table lists it, in the place place. It is nil for a zombie that none lists.
	comm  *comm
	place int
}

func (j *job) findDead() {
	type key struct {
		host string
		pid  int
	}
	found, worlds := map[key]*deadRank{}, map[*comm]bool{}
	for _, c := range j.comms {
		worlds[c] = j.isWorld(c)
	}
	for _, p := range j.processes {
		for _, d := range p.dead {
			k := key{p.ID.Host, d.PID}
			if found[k] == nil {
				found[k] = &deadRank{DeadState: d.DeadState, host: text.Valid(p.ID.Host)}
				j.dead = append(j.dead, found[k])
			}
			found[k].locate(p, d.place, worlds)
		}
	}
	// A zombie beside a job that lacks no rank was none.
	j.dead = filter(j.dead, func(d *deadRank) bool { return d.comm != nil || j.partial })
	j.nameDead()
}

func (d *deadRank) locate(witness *process, place *event.Communicator, worlds map[*comm]bool) {
	for _, m := range witness.members {
		if place == nil || m.view.Handle != place.Handle {
			continue
		}
		if d.comm == nil || m.comm.size > d.comm.size {
			d.comm, d.place = m.comm, place.Rank.Value
		}
		if worlds[m.comm] {
			d.rank = place.Rank
		}
	}
}

// nameDead takes the dead out of the missing ranks. If as many are left as have no name, those are they.
func (j *job) nameDead() {
	named := map[int]bool{}
	unnamed := filter(j.dead, func(d *deadRank) bool {
		if d.rank.OK {
			named[d.rank.Value] = true
		}
		return !d.rank.OK
	})
	j.missing = slices.DeleteFunc(j.missing, func(rank int) bool { return named[rank] })
	if len(unnamed) == 1 && len(j.missing) == 1 {
		unnamed[0].rank, j.missing = event.Some(j.missing[0]), nil
	}
}

func (d *deadRank) String() string {
	switch {
	case d.rank.OK:
		return fmt.Sprintf("rank %d", d.rank.Value)
	case d.comm != nil:
		return fmt.Sprintf("member %d of communicator %s", d.place, d.comm.hash())
	}
	return "a process beside the ranks"
}

func (d *deadRank) fate() string {
	process := text.Join(" on ", fmt.Sprintf("pid %d", d.PID), d.host)
	if d.Exit != "" {
		return process + " " + text.Valid(d.Exit)
	}
	return process + " is gone"
}

// died gives no finding where nothing waits, as when some ranks end before the others.
func (j *job) died() []finding.Finding {
	if len(j.dead) == 0 {
		return nil
	}
	first := j.dead[0]
	if !slices.ContainsFunc(j.still(), func(p *process) bool { return !p.onHost() || p.ahead() }) {
		j.remark("%s has ended (%s), and no rank was seen to wait for it", first, first.fate())
		return nil
	}
	f := finding.Finding{
		Kind: Hang, Cause: Died, Message: fmt.Sprintf("%s died: %s", first, first.fate()),
		Cure: "read its output, and dmesg for a kill for lack of memory; the other ranks cannot go on without it",
	}
	if len(j.dead) > 1 {
		f.Message += fmt.Sprintf(", and %s died too", text.Plural(uint64(len(j.dead)-1), "other process"))
	}
	if first.comm != nil {
		f.Comm = first.comm.hash()
	}
	for i, d := range j.dead {
		f.Add(finding.Identity{WorldRank: d.rank.Pointer()})
		switch {
		case i >= maxEvidence:
		case d.comm != nil:
			f.Evidence = append(f.Evidence, fmt.Sprintf("NCCL's table has pid %d in place %d of %s, and %s", d.PID, d.place, d.comm, d.fate()))
		default:
			f.Evidence = append(f.Evidence, fmt.Sprintf("A rank is missing, and a zombie has the other ranks' parent and command: %s", d.fate()))
		}
	}
	return []finding.Finding{j.complete(f, nil)}
}
