//go:build linux

package snapshot

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kernel"
)

// A writer writes one process after another, and begins each segment as a reader needs it.
type writer struct {
	*capture.Writer
	envelope record.Envelope
	info     record.ProcessInfo
}

// Write writes one whole capture. A process that ended during the watch is left out.
func (s *Snapshot) Write(out io.Writer) error {
	segments, err := capture.NewWriter(out)
	if err != nil {
		return err
	}
	w := writer{Writer: segments, envelope: record.Envelope{Source: record.FromWatcher}}
	for i, p := range s.processes {
		if !p.ended {
			w.envelope.Process, w.envelope.Time, w.info = uint32(i+1), p.until, p.info
			w.info.Attached = p.since
			w.process(p)
		}
	}
	w.envelope.Process, w.envelope.Time = 0, kernel.Now()
	w.write(record.End, nil)
	return w.Close()
}

func (w *writer) write(kind record.Kind, tail any) {
	if w.Full() {
		_ = w.Cut() // a failure stays, and Close returns it
	}
	if w.Empty() {
		boot, unix := kernel.ClockPair()
		w.Append(record.New(record.Envelope{Kind: record.Clock, Source: record.FromWatcher, Time: boot}, record.Fields{record.ClockUnix: uint64(unix)}, nil))
		if w.envelope.Process != 0 && kind != record.DefineProcess {
			w.write(record.DefineProcess, w.info)
		}
	}
	var encoded []byte
	if tail != nil {
		encoded, _ = json.Marshal(tail) // strings and numbers always encode
	}
	w.envelope.Kind = kind
	w.Append(record.New(w.envelope, nil, encoded))
}

func (w *writer) process(p *process) {
	w.write(record.DefineProcess, w.info)
	w.write(record.StateOfProcess, record.ProcessState{Since: p.since})
	for _, c := range p.comms {
		c.State.Moved = c.State.Moved || p.changed
		w.write(record.StateOfComm, c.State)
	}
	w.queues(p)
	for _, t := range p.threads.States() {
		w.write(record.StateOfThread, t)
	}
	for _, d := range p.dead {
		w.write(record.StateOfDead, d)
	}
	if err := p.threads.SampleError; err != nil {
		w.write(record.Note, record.NoteInfo{
			Code:    "snapshot_no_samples",
			Message: fmt.Sprintf("a running thread could not be sampled (%v), so a wait that spins is not seen", err),
			Cure:    "allow perf_event_open; in a container, make it privileged",
		})
	}
	for _, note := range p.notes {
		w.write(record.Note, note)
	}
	w.write(record.Detach, nil)
}

func (w *writer) queues(p *process) {
	listed := p.code == nil
	for _, q := range p.queues {
		if !listed && q.State.Read < q.State.Written {
			if _, _, err := p.code.Refresh(); err != nil {
				p.notes = append(p.notes, record.NoteInfo{Code: "snapshot_no_code_objects", Message: fmt.Sprintf("kernels have no names: %v", err)})
			}
			listed = true
		}
		q.State.Packets = q.Packets(p.code)
		w.write(record.StateOfQueue, q.State)
	}
}
