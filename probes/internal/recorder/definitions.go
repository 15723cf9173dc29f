//go:build linux

package recorder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// maxThreads bounds the names that are remembered. Some jobs start a thread for every launch.
const maxThreads = 4096

// A process is what the recorder knows of one traced program image.
type process struct {
	handle uint32
	pid    int
	info   []byte
	space  *space.Space
	lost   uint64
	// definedIn holds, for each source, the last segment that has the process's definition. Each
	// source needs its own, since the decoder interleaves them by time.
	definedIn  [record.Sources]uint64
	threads    map[uint32]*thread
	names      names
	annotators atomic.Pointer[annotatorList]
}

type thread struct {
	name      []byte
	definedIn uint64
}

func newProcess(handle uint32, info record.ProcessInfo, addresses *space.Space) *process {
	encoded, _ := json.Marshal(info) // strings and integers always encode
	return &process{
		handle: handle, pid: info.PID, info: encoded, space: addresses,
		threads: map[uint32]*thread{}, names: newNames(),
	}
}

// writeHit writes a record from the ring, after whatever it refers to that the segment lacks.
func (r *Recorder) writeHit(hit record.Record) {
	p := r.process(hit.Process())
	if p == nil {
		return // the probe was preempted, and its process has been detached since
	}
	r.defineProcess(p, hit)
	switch hit.Kind() {
	case record.Lost:
		r.countLost(p, hit.OrZero(record.LostTotal))
		r.annotate(p, hit)
		r.out.Append(hit)
		return
	case record.Lookup:
		p.lookedUp(hit)
		return
	}
	pointers := hit.Pointers()
	for _, field := range pointers.Code {
		r.defineAddress(p, hit, hit.OrZero(field), true)
	}
	for _, field := range pointers.Handles {
		r.defineAddress(p, hit, hit.OrZero(field), false)
	}
	for _, field := range pointers.Literal {
		hit = p.withLiteral(hit, field)
	}
	r.defineCall(hit)
	r.defineThread(p, hit)
	if r.annotate(p, hit) {
		r.out.Append(hit)
		r.records.Add(1)
	}
}

// define writes a definition with the envelope of the record that needs it.
func (r *Recorder) define(kind record.Kind, user record.Record, fields record.Fields, tail []byte) {
	r.out.Append(record.New(record.Envelope{
		Kind: kind, Source: user.Source(), Call: user.Call(), Process: user.Process(), Thread: user.Thread(), Time: user.Time(),
	}, fields, tail))
}

func (r *Recorder) defineProcess(p *process, user record.Record) {
	if p.definedIn[user.Source()] != r.segment {
		p.definedIn[user.Source()] = r.segment
		r.define(record.DefineProcess, user, nil, p.info)
	}
}

func (r *Recorder) defineCall(user record.Record) {
	if r.calls[user.Call()] != r.segment {
		r.calls[user.Call()] = r.segment
		call := r.programs.Call(user.Call())
		r.define(record.DefineCall, user, record.Fields{record.CallFlags: call.Flags}, []byte(call.Name))
	}
}

func (r *Recorder) defineThread(p *process, user record.Record) {
	t := p.threads[user.Thread()]
	if t == nil {
		if len(p.threads) >= maxThreads {
			clear(p.threads)
		}
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", p.pid, user.Thread())) // it may have ended
		t = &thread{name: bytes.TrimSuffix(name, []byte("\n"))}
		p.threads[user.Thread()] = t
	}
	if t.definedIn != r.segment && len(t.name) > 0 {
		t.definedIn = r.segment
		r.define(record.DefineThread, user, nil, t.name)
	}
}

// withLiteral fills in a string that the probe could not read.
func (p *process) withLiteral(hit record.Record, field record.Field) record.Record {
	if len(hit.Tail()) == 0 {
		if literal, ok := p.space.Literal(hit.OrZero(field)); ok {
			return hit.WithTail(literal)
		}
	}
	return hit
}
