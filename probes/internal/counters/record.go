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

// Record gives a recorder the counters of all GPUs, and of the processes that it records, until ctx is done.
// It then calls stopped, and closes the sources.
func Record(ctx context.Context, out *recorder.Recorder, sysfs string, interval time.Duration, stopped func()) {
	set := Open(source.Machine{Sysfs: sysfs, Interval: interval, PIDs: out.PIDs})
	defer set.Close()
	defer stopped()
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
			allKept = post(out, problem) && allKept
		}
		if !allKept && refusedSince.IsZero() {
			refusedSince = reading.Time.Add(-interval)
		} else if allKept && !refusedSince.IsZero() && post(out, refused(reading.Time.Sub(refusedSince))) {
			refusedSince = time.Time{}
		}
	})
	if !refusedSince.IsZero() {
		problem := refused(time.Since(refusedSince))
		out.Post(record.CounterLoss, 0, lossFields(problem), noteOf(problem).Encode())
	}
}

func post(out *recorder.Recorder, problem counter.Problem) (kept bool) {
	if problem.Lost > 0 {
		return out.Offer(record.CounterLoss, 0, lossFields(problem), noteOf(problem).Encode())
	}
	out.Note(0, noteOf(problem))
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
