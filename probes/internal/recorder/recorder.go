//go:build linux

// Package recorder drains the ring into a capture, and adds the definitions that let the capture be
// decoded without the job.
package recorder

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/space"
)

const (
	// drainInterval is far shorter than the time in which a job can fill the ring.
	drainInterval = 10 * time.Millisecond
	// segmentInterval bounds what is lost if gtrace is killed, and how far live output lags.
	segmentInterval = 250 * time.Millisecond
	// batchSize bounds the records between watermarks, which the decoder has to hold.
	batchSize = 4096
)

// A Recorder writes one capture. All but Run and Close are safe for concurrent use.
type Recorder struct {
	programs *bpf.Programs

	mutex sync.Mutex
	added []*process
	// handles has, by pid, the processes for which no Detach has been posted.
	handles     map[int]uint32
	posted      []record.Record
	postedBytes int

	records, lost atomic.Uint64
	// drained is when the ring was last emptied, or when Run began. It is 0 outside Run.
	drained atomic.Int64

	// The rest belongs to Run.
	out       *capture.Writer
	sample    ringbuf.Record
	reference record.Record
	processes map[uint32]*process
	leaving   []*process
	// segment numbers the current segment, from 1. Each definition notes the last one it was in.
	segment uint64
	// cutAt is when a cut was last checked for a failure.
	cutAt int64
	calls map[uint16]uint64
}

// New returns a Recorder for what these programs send.
func New(programs *bpf.Programs) *Recorder {
	return &Recorder{programs: programs, processes: map[uint32]*process{}, calls: map[uint16]uint64{}, handles: map[int]uint32{}}
}

// Add introduces a process, before any of its probes can fire. The Recorder closes the address
// space once a Detach record for it has been posted and the process's last records are named.
func (r *Recorder) Add(handle uint32, info record.ProcessInfo, addresses *space.Space) Entry {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p := newProcess(handle, info, addresses)
	r.added, r.handles[info.PID] = append(r.added, p), handle
	return Entry{p}
}

// CatchUp waits until what the probes have sent is written, unless the Recorder is far behind or is
// not running.
func (r *Recorder) CatchUp() {
	const farBehind = 3 * time.Second
	began := kernel.Now()
	for r.drained.Load() < began && kernel.Now()-r.drained.Load() < int64(farBehind) {
		time.Sleep(time.Millisecond)
	}
}

// Records returns how many records the probes have delivered.
func (r *Recorder) Records() uint64 { return r.records.Load() }

// Lost returns how many are known not to have fitted in the ring.
func (r *Recorder) Lost() uint64 { return r.lost.Load() }

// Run records until stop is closed, which must be after the last record has been sent or posted.
func (r *Recorder) Run(out io.Writer, stop <-chan struct{}) error {
	ring, err := r.programs.OpenRing()
	if err != nil {
		return err
	}
	defer ring.Close()
	ring.SetDeadline(time.Now())
	if r.out, err = capture.NewWriter(out); err != nil {
		return err
	}
	err = r.drainUntil(ring, stop)
	return errors.Join(err, ignoreSame(r.out.Close(), err))
}

// ignoreSame drops an error that has been reported already.
func ignoreSame(err, reported error) error {
	if errors.Is(err, reported) {
		return nil
	}
	return err
}

func (r *Recorder) drainUntil(ring *ringbuf.Reader, stop <-chan struct{}) error {
	r.cutAt = kernel.Now()
	r.drained.Store(r.cutAt)
	defer r.drained.Store(0)
	// A first segment at once makes the file a capture that opens.
	r.beginSegment()
	if err := r.out.Cut(); err != nil {
		return err
	}
	tick := time.NewTicker(drainInterval)
	defer tick.Stop()
	for stopped := false; !stopped; {
		select {
		case <-stop:
			stopped = true
		case <-tick.C:
		}
		for empty := false; !empty; {
			var err error
			if empty, err = r.writeBatch(ring); err != nil {
				return err
			}
			if r.out.Full() || kernel.Now()-r.cutAt > int64(segmentInterval) {
				r.cutAt = kernel.Now()
				if err := r.out.Cut(); err != nil {
					return err
				}
			}
		}
	}
	r.beginSegment()
	r.out.Append(record.New(record.Envelope{Kind: record.End, Time: kernel.Now()}, nil, nil))
	return nil
}

// writeBatch writes what has been posted and some of the ring, and then the watermarks of both.
func (r *Recorder) writeBatch(ring *ringbuf.Reader) (empty bool, err error) {
	r.beginSegment()
	now := r.writePosted()
	ringTime := now
	for n := 0; ring.AvailableBytes() > 0; n++ {
		// Chasing a job that calls all the time would have the two fight over the ring's cache lines.
		if n > 0 && r.sample.Remaining == 0 {
			break
		}
		if n == batchSize {
			r.writeWatermark(record.FromProbes, min(now, ringTime))
			return false, nil
		}
		if err := ring.ReadInto(&r.sample); errors.Is(err, os.ErrDeadlineExceeded) {
			continue
		} else if err != nil {
			return false, fmt.Errorf("read the ring: %w", err)
		}
		hit, _, err := record.Next(r.sample.RawSample)
		if err != nil {
			return false, fmt.Errorf("read the ring: %w", err)
		}
		ringTime = hit.Time()
		r.makeRoom()
		r.writeHit(hit)
	}
	r.writeWatermark(record.FromProbes, now)
	r.drained.Store(now)
	r.releaseDetached()
	return true, nil
}

// beginSegment starts a segment with the clock, and with word of which sources exist.
func (r *Recorder) beginSegment() {
	if !r.out.Empty() {
		return
	}
	boot, unix := kernel.ClockPair()
	r.segment++
	r.out.Append(record.New(record.Envelope{Kind: record.Clock, Time: boot}, record.Fields{record.ClockUnix: uint64(unix)}, nil))
	for source := range record.Sources {
		r.writeWatermark(source, 0)
	}
}

// makeRoom begins a new segment if this one is full, and reports whether it has.
func (r *Recorder) makeRoom() bool {
	if !r.out.Full() {
		return false
	}
	_ = r.out.Cut() // a failure stays, and the next cut returns it
	r.beginSegment()
	return true
}

func (r *Recorder) writeWatermark(source record.Source, time int64) {
	r.out.Append(record.New(record.Envelope{Kind: record.Watermark, Source: source, Time: time}, nil, nil))
}

func (r *Recorder) process(handle uint32) *process {
	if r.processes[handle] == nil {
		r.takeAdded()
	}
	return r.processes[handle]
}

func (r *Recorder) takeAdded() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, p := range r.added {
		r.processes[p.handle] = p
	}
	r.added = nil
}

func (r *Recorder) countLost(p *process, total uint64) {
	if total > p.lost {
		r.lost.Add(total - p.lost)
		p.lost = total
	}
}

func (r *Recorder) releaseDetached() {
	for _, p := range r.leaving {
		p.space.Close()
		delete(r.processes, p.handle)
	}
	r.leaving = nil
}

// Close lets go of the processes that are left. It must not be called while Run is running.
func (r *Recorder) Close() {
	r.takeAdded()
	for _, p := range r.processes {
		p.space.Close()
	}
	clear(r.processes)
}
