//go:build linux

package recorder

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kernel"
)

// maxPosted bounds the bytes that wait while the output blocks.
const maxPosted = 8 << 20

// Post writes a record that does not come from the ring.
func (r *Recorder) Post(kind record.Kind, handle uint32, fields record.Fields, tail []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.post(kind, handle, fields, tail)
}

// Note posts what cannot be seen of a process, or with a handle of 0, of any.
func (r *Recorder) Note(handle uint32, notes ...record.NoteInfo) {
	for _, note := range notes {
		r.Post(record.Note, handle, nil, note.Encode())
	}
}

// Offer is Post for a source that may send without end. It reports whether there was room.
func (r *Recorder) Offer(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.postedBytes > maxPosted {
		return false
	}
	r.post(kind, handle, fields, tail)
	return true
}

// OfferFor is Offer for the process with a pid, or with 0, for none. It drops the record of one that is not recorded.
func (r *Recorder) OfferFor(pid int, kind record.Kind, fields record.Fields, tail []byte) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.postedBytes > maxPosted {
		return false
	}
	if handle, recorded := r.handles[pid]; recorded || pid == 0 {
		r.post(kind, handle, fields, tail)
	}
	return true
}

// PIDs returns, in order, those of the processes that are being recorded.
func (r *Recorder) PIDs() []int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Sorted(maps.Keys(r.handles))
}

func (r *Recorder) post(kind record.Kind, handle uint32, fields record.Fields, tail []byte) {
	if kind == record.Detach {
		maps.DeleteFunc(r.handles, func(_ int, h uint32) bool { return h == handle })
	}
	posted := record.New(record.Envelope{Kind: kind, Source: record.FromWatcher, Process: handle, Time: kernel.Now()}, fields, tail)
	r.posted, r.postedBytes = append(r.posted, posted), r.postedBytes+len(posted)
}

// writePosted returns a time after all that it wrote, and before all that is posted later.
func (r *Recorder) writePosted() int64 {
	r.mutex.Lock()
	posted, now := r.posted, kernel.Now()
	r.posted, r.postedBytes = nil, 0
	r.mutex.Unlock()
	for _, p := range posted {
		r.makeRoom()
		if process := r.process(p.Process()); process != nil {
			r.defineProcess(process, p)
			r.annotate(process, p)
			if p.Kind() == record.Detach {
				r.countLost(process, p.OrZero(record.DetachLostTotal))
				r.leaving = append(r.leaving, process)
			}
		}
		r.out.Append(p)
	}
	r.writeWatermark(record.FromWatcher, now)
	return now
}
