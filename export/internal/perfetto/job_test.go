package perfetto

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

func TestTrainingJobComesOutWhole(t *testing.T) {
	for _, timing := range []event.Timing{event.Bound, event.Observed} {
		t.Run(timing.String(), func(t *testing.T) {
			t.Parallel()
			events := training(4, 3, timing)
			tr := traceproc.Open(t, save(t, "training-"+timing.String(), events))
			tr.CheckClean()
			want, arrows := expectTraining(events)
			checkSlices(t, tr, want...)
			checkArrows(t, tr, arrows...)
			if bare := tr.Query(`select name from slice where extract_arg(arg_set_id, 'debug.tid') is null and name not glob '* in flight' and name != 'traced'`); len(bare) > 0 {
				t.Errorf("slices without arguments: %v", bare)
			}
			if rows := tr.Query(`select distinct depth from slice where name in ('forward', 'cudaStreamSynchronize')`); len(rows) != 1 || rows[0].Int(0) != 1 {
				t.Errorf("the parts of a step are at depths %v, and not right below it", rows)
			}
		})
	}
}

// expectTraining works out what the trace of a training job has to hold.
func expectTraining(events []event.Event) (want []drawn, arrows []arrow) {
	type batchKey struct {
		process string
		id      uint64
	}
	batches, matches := map[batchKey][]arrow{}, map[uint64][]drawn{}
	for _, e := range events {
		process := fmt.Sprintf("rank %d · node01", e.Process.WorldRank.Value)
		host := drawn{process, e.Thread, e.Name, e.Time - epoch, e.Time + e.HostDuration.Value - epoch}
		span := drawn{process, "GPU stream " + e.Stream, "≈ " + e.Name + " (observed)", e.Span.Start - epoch, e.Span.End() - epoch}
		switch {
		case e.Kind == event.KindCounter:
			continue
		case e.Kind == event.KindProcess:
			host.Row, host.Name = "trace coverage", "traced"
		case e.Kind == event.KindCollective:
			span.Row = fmt.Sprintf("NCCL 9d2c41e07b55a3f8 · rank %d of 4", e.Comm.Rank.Value)
			if e.Span.Timing == event.Bound {
				span.Name = "AllReduce (bound)"
			}
			matches[e.Collective.Match] = append(matches[e.Collective.Match], span)
			want, arrows = append(want, span), append(arrows, arrow{host, span})
		case e.Span.Timing == event.Observed:
			want, arrows = append(want, span), append(arrows, arrow{host, span})
		case e.Span.Timing == event.Bound:
			key := batchKey{process, e.Span.Batch}
			batches[key] = append(batches[key], arrow{host, span})
		}
		want = append(want, host)
	}
	for _, launches := range batches {
		first := launches[0]
		first.To.Name = fmt.Sprint(len(launches), " kernels in flight")
		want, arrows = append(want, first.To), append(arrows, first)
	}
	for _, spans := range matches {
		slices.SortFunc(spans, func(a, b drawn) int { return cmp.Compare(a.Start, b.Start) })
		for i := range spans[1:] {
			arrows = append(arrows, arrow{spans[i], spans[i+1]})
		}
	}
	return want, arrows
}
