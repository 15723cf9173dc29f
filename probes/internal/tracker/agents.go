//go:build linux

package tracker

import (
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/proc"
)

const (
	// agentPatience is a few times what CUPTI takes to start.
	agentPatience = 5 * time.Second
	agentPoll     = 2 * time.Millisecond
)

// attachLoaded waits for the agents that are being loaded, and gives them their probes.
func (t *Tracker) attachLoaded() {
	t.Loader.Wait()
	for pid, m := range t.members {
		if m.image != nil {
			t.touch(pid, kernel.Now())
		}
	}
	_ = t.examineChanged() // each failure is in the capture, as a note
}

// AwaitAgents returns once each agent whose thread runs is awake, or has a note that it is not. It
// must come before Run.
func (t *Tracker) AwaitAgents() {
	t.eachAgent(func(image *image, a *attachment) {
		first := a.agent.State()
		awake := func() bool {
			state := a.agent.State()
			// One that was awake already may be going to sleep after an earlier trace, which takes one round.
			return state.Running == 0 || state.Awake != 0 && (first.Awake == 0 || state.Rounds >= first.Rounds+2)
		}
		if !await(image, awake) {
			t.recorder.Note(image.Handle, agentNotAwake)
		}
	})
}

// dismissAgent lets an agent go to sleep, and returns once it has sent all that it has.
func (t *Tracker) dismissAgent(image *image, a *attachment) {
	rounds := a.agent.State().Rounds
	a.wakers.Close()
	a.wakers = nil
	flushed := func() bool {
		state := a.agent.State()
		// Another tracer may keep it awake. The round that was under way may have missed something.
		return state.Running == 0 || state.Awake == 0 || state.Rounds >= rounds+2 && a.agent.Wanted()
	}
	if !await(image, flushed) {
		t.recorder.Note(image.Handle, agentNotFlushed)
	}
	// The probe of its reports went with the wakers, and the last report may be from before the last calls.
	if a.agent.State().Drifted > 0 {
		t.recorder.Note(image.Handle, record.TimersOff)
	}
}

// eachAgent visits, all at once, the agents that gtrace keeps awake.
func (t *Tracker) eachAgent(visit func(*image, *attachment)) {
	var visits sync.WaitGroup
	for _, m := range t.members {
		if m.image == nil {
			continue
		}
		for _, a := range m.image.attached {
			if a.agent != nil && len(a.wakers) > 0 {
				visits.Go(func() { visit(m.image, a) })
			}
		}
	}
	visits.Wait()
}

// await reports whether a process has done something in time. One that is stopped is not waited for.
func await(image *image, done func() bool) bool {
	for deadline := time.Now().Add(agentPatience); !done(); time.Sleep(agentPoll) {
		if time.Now().After(deadline) || proc.Stopped(image.PID) {
			return done()
		}
	}
	return true
}
