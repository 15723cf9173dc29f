//go:build linux

package tracker

import (
	"errors"
	"fmt"
	"os"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/text"
)

var (
	processMissed = record.NoteInfo{
		Code:    "process_missed",
		Message: "a process ended before gtrace could look at it, so any GPU calls that it made are missing",
	}
	mainThreadEnded = record.NoteInfo{
		Code:    "main thread ended",
		Message: "on this kernel a process's probes end with its main thread",
		Cure:    "use Linux 6.10 or later",
	}
	agentNotAwake = record.NoteInfo{
		Code:    "agent_not_awake",
		Message: "the agent had not woken when the trace began, so the first work may have no GPU times",
		Cure:    "let the job continue if it is stopped, and trace it again",
	}
	agentNotFlushed = record.NoteInfo{
		Code:    "agent_not_flushed",
		Message: "the agent did not answer when the trace ended, so the last work may have no GPU times",
		Cure:    "end the trace while the job is running",
	}
)

func notYetProbed(library string) record.NoteInfo {
	return record.NoteInfo{
		Code:    library + " not yet probed",
		Message: "a new process or library is unseen until its probes are in",
		Cure:    "let the job load its libraries a moment before it uses them",
	}
}

func stacksLost(count uint64) record.NoteInfo {
	return record.NoteInfo{
		Code:    "stacks_lost",
		Message: fmt.Sprintf("there was no room for %s, whose calls have their native caller instead", text.Plural(count, "Python stack")),
		Cure:    "raise --buffer",
	}
}

func (t *Tracker) fail(pid int, err error) {
	t.failures.Add(1)
	if errors.Is(err, os.ErrPermission) {
		t.refused.Store(true)
	}
	t.recorder.Note(0, record.NoteInfo{
		Code:    "attach_failed",
		Message: fmt.Sprintf("pid %d is not fully traced: %v", pid, err),
		Cure:    fmt.Sprintf("see gtrace check -p %d", pid),
	})
}

func (t *Tracker) gap(image *image, since int64, why record.NoteInfo) {
	t.recorder.Post(record.Gap, image.Handle, record.Fields{record.GapSince: uint64(since)}, why.Encode())
}
