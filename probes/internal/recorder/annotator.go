//go:build linux

package recorder

import (
	"github.com/gtrace/gtrace/internal/record"
)

// An Annotator adds to one process's records what only a library's own state in the live job can
// say. The Recorder calls it from one goroutine.
type Annotator interface {
	// Annotate sees each record before it is written, and reports whether it is still to be.
	Annotate(r record.Record, before Margin) (keep bool)
}

// A Margin is the place in the capture just before a record.
type Margin struct {
	recorder *Recorder
	process  *process
	user     record.Record
}

// Segment numbers the current segment, from 1. Each restates the definitions that it uses.
func (m Margin) Segment() uint64 { return m.recorder.segment }

// Write adds a record with the source, process, thread and time of the one that follows.
func (m Margin) Write(kind record.Kind, fields record.Fields, tail []byte) {
	m.recorder.define(kind, m.user, fields, tail)
}

// Refer is Write for a record whose only field is an id. It allocates nothing, since every call has one.
func (m Margin) Refer(kind record.Kind, id uint64) {
	m.recorder.reference = m.user.Refer(m.recorder.reference, kind, id)
	m.recorder.out.Append(m.recorder.reference)
}

// MakeRoom goes between records of which there may be more than a segment holds. It must come before
// the definitions for the record that follows.
func (m Margin) MakeRoom() {
	if r := m.recorder; r.makeRoom() {
		r.defineProcess(m.process, m.user)
		r.defineCall(m.user)
		r.defineThread(m.process, m.user)
	}
}

// Note says what cannot be seen of the process.
func (m Margin) Note(note record.NoteInfo) {
	m.Write(record.Note, nil, note.Encode())
}

// An Entry is a process that a Recorder knows.
type Entry struct{ process *process }

// Annotate gives the process one more Annotator. It is safe for concurrent use.
func (e Entry) Annotate(a Annotator) {
	for {
		before := e.process.annotators.Load()
		if e.process.annotators.CompareAndSwap(before, &annotatorList{a, before}) {
			return
		}
	}
}

type annotatorList struct {
	Annotator
	next *annotatorList
}

func (r *Recorder) annotate(p *process, user record.Record) (keep bool) {
	for a := p.annotators.Load(); a != nil; a = a.next {
		if !a.Annotate(user, Margin{r, p, user}) {
			return false
		}
	}
	return true
}
