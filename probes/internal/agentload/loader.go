//go:build linux

// Package agentload decides which processes are given the agent, and when.
package agentload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gtrace/gtrace/internal/agentlib"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/agent"
	"github.com/gtrace/gtrace/probes/internal/inject"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/survey"
)

// contextThread is what NVIDIA's driver calls the thread that it starts for a context. Unlike the
// driver's mappings and descriptors, a thread is not passed on by fork.
const contextThread = "cuda-EvtHandlr"

// A Loader is safe for concurrent use.
type Loader struct {
	out  *recorder.Recorder
	warn func(string)

	// mutex keeps a load from starting while Close cancels.
	mutex   sync.Mutex
	open    context.Context
	cancel  context.CancelFunc
	loading sync.WaitGroup
}

// New returns a Loader that tells warn, which may be nil, of each refusal.
func New(out *recorder.Recorder, warn func(string)) *Loader {
	l := &Loader{out: out, warn: warn}
	l.open, l.cancel = context.WithCancel(context.Background())
	return l
}

// A Process is a traced process that has NVIDIA's driver mapped.
type Process struct {
	PID   int
	Entry recorder.Entry
	Space *space.Space
}

// Follow begins to load the agent into a process that has a CUDA context, or else will once it gives a
// GPU work. Launchers and data workers do neither. It does not block.
func (l *Loader) Follow(p Process) {
	if proc.HasThread(p.PID, contextThread) {
		l.begin(p)
	} else {
		p.Entry.Annotate(&firstUse{then: func() { l.begin(p) }})
	}
}

type firstUse struct{ then func() }

// Annotate implements recorder.Annotator.
func (f *firstUse) Annotate(hit record.Record, _ recorder.Margin) bool {
	switch hit.Kind() {
	case record.Launch, record.GraphLaunch, record.Copy, record.Alloc:
		if f.then != nil {
			f.then()
			f.then = nil
		}
	}
	return true
}

func (l *Loader) begin(p Process) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.open.Err() == nil {
		l.loading.Go(func() { l.load(p) })
	}
}

func (l *Loader) load(p Process) {
	if !needsAgent(p.Space) {
		return
	}
	_, err := inject.Load(l.open, p.PID, inject.Library{Name: agentlib.Name, Image: agentlib.Image(), Start: agent.Start})
	var refusal *inject.Error
	if !errors.As(err, &refusal) || refusal.Reason == inject.Gone || l.open.Err() != nil {
		return
	}
	why := refusal.Unwrap().Error()
	note := record.NoteInfo{
		Code:    "inject_failed",
		Message: fmt.Sprintf("the agent could not be loaded into pid %d: %s", p.PID, why),
		Cure:    strings.TrimPrefix(refusal.Error(), why+": "),
	}
	l.out.Note(0, note)
	if l.warn != nil {
		l.warn(note.Message + "; " + note.Cure)
	}
}

// needsAgent is false also once the process has ended, since its pid may then be a stranger's.
func needsAgent(addresses *space.Space) bool {
	if addresses.Refresh() != nil {
		return false
	}
	targets, _, release := survey.Targets(addresses)
	defer release()
	return !slices.ContainsFunc(targets, func(t survey.Target) bool {
		live := t.Agent(addresses)
		return live != nil && live.State().Running != 0
	})
}

// Wait returns once the loads that have begun are over. None may begin meanwhile.
func (l *Loader) Wait() { l.loading.Wait() }

// Close gives up the loads that are under way, and returns once their processes are left alone.
func (l *Loader) Close() {
	l.mutex.Lock()
	l.cancel()
	l.mutex.Unlock()
	l.Wait()
}
