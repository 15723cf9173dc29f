package hang

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// maxOtherThreads bounds the Python threads that are kept of a process, beside the one that leads it.
const maxOtherThreads = 16

// A process is the latest snapshot of one.
type process struct {
	*event.Process
	since, watched int64
	worldSize      int
	// moved says that one of its communicators or queues did.
	moved bool
	// repeated says that a second copy of the snapshot has begun.
	repeated bool

	members []*member
	// lead is the thread that says most about what the process is doing.
	lead   thread
	others []thread
	queues []queue
	dead   []death
	notes  []note
}

type thread struct {
	*event.ThreadState
	id    int
	name  string
	moved bool
	stack *stack
}

type queue struct {
	*event.QueueState
	gpu   string
	moved bool
}

type death struct {
	*event.DeadState
	place *event.Communicator
}

type note struct{ code, message, cure string }

func isOfSnapshot(n note) bool { return strings.HasPrefix(n.code, "snapshot_") }

// hidesComms reports whether the process uses an NCCL in which no communicator can be found.
func (p *process) hidesComms() bool {
	return slices.ContainsFunc(p.notes, func(n note) bool { return n.code == "snapshot_no_communicators" })
}

// A stack is shared by the threads that have the same frames.
type stack struct {
	frames []string
	// user is the job's own innermost frame.
	user string
}

var noStack = new(stack)

func (v *Verdict) share(frames []string) *stack {
	if len(frames) == 0 {
		return noStack
	}
	key := strings.Join(frames, "\x00")
	s := v.stacks[key]
	if s == nil {
		s = &stack{frames: text.ValidFrames(frames)}
		s.user = text.UserFrame(s.frames)
		if len(v.stacks) >= maxStacks {
			clear(v.stacks)
		}
		v.stacks[key] = s
	}
	return s
}

func (p *process) addThread(t thread) {
	if p.lead.ThreadState == nil || p.weight(t) > p.weight(p.lead) {
		p.lead, t = t, p.lead
	}
	if t.ThreadState != nil && t.stack != noStack && len(p.others) < maxOtherThreads {
		p.others = append(p.others, t)
	}
}

// weight puts a waiting thread first: while autograd's thread waits for the GPU, the main one only waits for it.
func (p *process) weight(t thread) (weight int) {
	if t.waits() {
		weight += 4
	}
	if t.stack != noStack {
		weight += 2
	}
	if t.id == p.ID.PID {
		weight++
	}
	return weight
}

func (t thread) waits() bool {
	return t.ThreadState != nil && !t.moved && (t.Inside == event.InsideDriver || t.Inside == event.InsideNCCL)
}

// waits reports whether the process was in one call to a GPU library for the whole watch. One that a
// signal or a debugger has stopped there would not go on if the call could return.
func (p *process) waits() bool { return p.lead.waits() && !p.stopped() }

func (p *process) stopped() bool { return p.lead.ThreadState != nil && p.lead.State == "stopped" }

func (p *process) inNCCL() bool { return p.waits() && p.lead.Inside == event.InsideNCCL }

// onHost reports whether the process is known not to wait.
func (p *process) onHost() bool {
	return p.stopped() || p.lead.ThreadState != nil && p.lead.Inside != "" && !p.waits()
}

func (p *process) frames() []string {
	if p.lead.stack == nil {
		return nil
	}
	return p.lead.stack.frames
}

// doing returns words that follow "is", such as "in read under dataset.py:88".
func (p *process) doing() string { return p.lead.doing() }

func (t thread) doing() string {
	if t.ThreadState == nil {
		return "in an unknown state"
	}
	place := text.Place(t.stack.user)
	if place != "" {
		place = "under " + place
	}
	return text.Join(" ", t.call(), place)
}

func (t thread) call() string {
	function := text.Valid(t.Function)
	switch {
	case t.State == "stopped":
		return "stopped by a signal or a debugger"
	case t.waits() && t.Inside == event.InsideNCCL:
		return "in " + cmp.Or(function, "a call to NCCL")
	case t.waits() && function != "":
		return "waiting for the GPU in " + function
	case t.waits():
		return "waiting for the GPU"
	case t.Syscall != "" && t.State == "uninterruptible":
		return "in " + text.Valid(t.Syscall) + " (uninterruptible)"
	case t.Syscall != "":
		return "in " + text.Valid(t.Syscall)
	}
	return cmp.Or(text.Valid(t.State), "in an unknown state")
}

func (p *process) String() string { return finding.Identify(p.Process).String() }

func (p *process) address() string {
	return text.Join(" on ", fmt.Sprintf("pid %d", p.ID.PID), text.Valid(p.ID.Host))
}

// byRank puts those without a rank last.
func byRank(a, b *process) int {
	const none = 1 << 62
	rank := func(p *process) int {
		if p.WorldRank.OK {
			return p.WorldRank.Value
		}
		return none
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.ID.Host, b.ID.Host), cmp.Compare(a.ID.PID, b.ID.PID), cmp.Compare(a.since, b.since))
}

func who(processes []*process) (w finding.Who) {
	for _, p := range processes {
		w.Add(finding.Identity{WorldRank: p.WorldRank.Pointer(), PID: p.ID.PID})
	}
	return w
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}

// groupBy keeps the order of the first of each group.
func groupBy[T any, K comparable](all []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, one := range all {
		k := key(one)
		i, known := places[k]
		if !known {
			i, places[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], one)
	}
	return groups
}

// agree picks the verb for one, or for several.
func agree(n int, one, several string) string {
	if n == 1 {
		return one
	}
	return several
}
