package job

import (
	"maps"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

// maxWaitWhileShed keeps a live reader from waiting for a bound that may never be seen.
const maxWaitWhileShed = 2 * time.Second

// shed is what is known of the groups of probes that a limit on the overhead takes out.
type shed struct {
	groups record.Groups
	back   [record.GroupCount]int64
	plans  bool
}

// Group returns the probes with which the function's are shed.
func (c *Call) Group() record.Group { return record.Group(c.Flags >> record.CallGroupShift) }

// Sheds reports whether a group's calls go unseen.
func (p *Process) Sheds(g record.Group) bool { return p.shed.groups.Has(g) }

// BackSince returns when a group last came back, or 0.
func (p *Process) BackSince(g record.Group) int64 { return p.shed.back[g] }

// SeesPlans reports whether NCCL gives Plan records. It is known only while some group is shed.
func (p *Process) SeesPlans() bool { return p.shed.plans }

// WatchedSince returns for how long after a time calls were recorded.
func (p *Process) WatchedSince(time int64) int64 { return p.job.watchedSince(time) }

func (p *Process) missesWaits() bool {
	return p.Sheds(record.Waits) || p.Sheds(record.StreamOrder) || p.Sheds(record.Polls)
}

// SetShed says which groups are out from now on. It cancels their open calls, whose returns will not be seen.
func (p *Process) SetShed(groups record.Groups, plans bool) {
	gone := groups &^ p.shed.groups
	for g := range record.GroupCount {
		if p.Sheds(g) && !groups.Has(g) {
			p.shed.back[g] = p.job.Now
		}
	}
	if p.shed.groups, p.shed.plans = groups, plans; gone == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(p.threads)) {
		t := p.threads[id]
		t.current, t.native = Ref{}, nil
		for slices.ContainsFunc(t.open, func(c openCall) bool { return gone.Has(c.group) }) {
			p.endCall(t, Cancelled, Hit{})
		}
	}
	if gone.Has(record.Memory) {
		p.ForgetMemory()
	}
}
