//go:build linux

package counters

import (
	"context"
	"math"
	"os"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

// rescanInterval is how soon a driver that is loaded later is noticed.
const rescanInterval = 30 * time.Second

// A Recording gives a recorder the counters of all GPUs, and of the processes that it records.
type Recording struct {
	Out      *recorder.Recorder
	Sysfs    string
	Interval time.Duration
	// Warn, if set, is told of each note.
	Warn func(message string)
}

// Run records until ctx is done. It then calls stopped, and closes the sources.
func (r Recording) Run(ctx context.Context, stopped func()) {
	for {
		set := Open(source.Machine{Sysfs: r.Sysfs, Interval: r.Interval, PIDs: r.Out.PIDs})
		r.record(set.whileCurrent(ctx), set)
		if ctx.Err() != nil {
			stopped()
			set.Close()
			return
		}
		set.Close()
	}
}

// whileCurrent returns a context that also ends when the Set is outdated.
func (set *Set) whileCurrent(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for tick := time.Tick(rescanInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if set.outdated() {
					return
				}
			}
		}
	}()
	return ctx
}

func (r Recording) record(ctx context.Context, set *Set) {
	out := r.Out
	host, _ := os.Hostname() // a host with no name is left without one
	var refusedSince time.Time
	set.Poll(ctx, func(reading counter.Reading) {
		allKept := true
		for _, s := range reading.Samples {
			fields := record.Fields{record.CounterValue: math.Float64bits(s.Value), record.CounterOver: uint64(s.Over)}
			info := record.CounterInfo{Name: s.Name, Unit: s.Unit, Host: host, GPU: s.GPU, VGPU: s.VGPU}
			allKept = out.OfferFor(s.PID, record.Counter, fields, info.Encode()) && allKept
		}
		for _, problem := range reading.Problems {
			allKept = r.post(problem) && allKept
		}
		if !allKept && refusedSince.IsZero() {
			refusedSince = reading.Time.Add(-r.Interval)
		} else if allKept && !refusedSince.IsZero() && r.post(refused(reading.Time.Sub(refusedSince))) {
			refusedSince = time.Time{}
		}
	})
	if !refusedSince.IsZero() {
		problem := refused(time.Since(refusedSince))
		out.Post(record.CounterLoss, 0, lossFields(problem), noteOf(problem).Encode())
	}
}

func (r Recording) post(problem counter.Problem) (kept bool) {
	if problem.Lost > 0 {
		return r.Out.Offer(record.CounterLoss, 0, lossFields(problem), noteOf(problem).Encode())
	}
	if r.Out.Note(0, noteOf(problem)); r.Warn != nil {
		r.Warn(problem.Error())
	}
	return true
}

func lossFields(p counter.Problem) record.Fields {
	return record.Fields{record.CounterOver: uint64(p.Lost)}
}

func noteOf(p counter.Problem) record.NoteInfo {
	return record.NoteInfo{Code: p.Code, Message: p.Message, Cure: p.Cure}
}

func refused(over time.Duration) counter.Problem {
	return counter.Problem{
		Code: "counters_refused", Message: "GPU counters were dropped while the capture could not be written",
		Cure: "write the capture to a faster disk", Lost: over,
	}
}
