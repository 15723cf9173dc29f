package tracepoint

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A bench feeds a Decoder records that gtrace read at time 1000.
type bench struct {
	*Decoder
	job job.Job
}

func newBench() *bench {
	b := &bench{job: job.Job{Now: 1000}}
	b.Decoder = New(b.job.NewMachine()) // it holds no events back
	return b
}

func (b *bench) send(kind record.Kind, fields record.Fields, tail string) {
	b.Decode(job.Hit{Record: record.New(record.Envelope{Kind: kind, Time: b.job.Now}, fields, []byte(tail))})
}

func (b *bench) start(at, task uint64) {
	b.send(record.Tracepoint, record.Fields{record.TracepointTime: at, record.TracepointTask: task, record.TracepointPhase: record.PhaseStart},
		"amdkfd:kfd_map_memory_to_gpu_start")
}

func (b *bench) end(at, task uint64) {
	b.send(record.Tracepoint, record.Fields{record.TracepointTime: at, record.TracepointTask: task, record.TracepointPhase: record.PhaseEnd},
		"amdkfd:kfd_map_memory_to_gpu_end\x00pStatusMsg=Success")
}

func (b *bench) emitted() (all []event.Event) {
	for e, _ := b.job.Take(); e != nil; e, _ = b.job.Take() {
		all = append(all, *e)
	}
	return all
}

// want compares the events since the last call, each as its time and how it ended.
func (b *bench) want(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, e := range b.emitted() {
		line := fmt.Sprint(e.Time)
		if e.Span.Timing != event.Untimed {
			line += fmt.Sprint(" to ", e.Span.End())
		}
		if e.Unfinished {
			line += " unfinished"
		}
		if e.Driver.Outcome != "" {
			line += " " + e.Driver.Outcome
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachTaskEndsItsOwnStart(t *testing.T) {
	b := newBench()
	b.end(5, 1)
	b.start(10, 1)
	b.start(20, 2)
	b.start(25, 3)
	b.end(30, 2)
	b.start(35, 3)
	b.end(40, 1)
	b.End()
	b.want(t, "5 success", "20 to 30 success", "25 unfinished", "10 to 40 success", "35 unfinished")
}

func TestNothingIsPairedAcrossALoss(t *testing.T) {
	b := newBench()
	b.start(10, 1)
	b.send(record.TracepointBreak, record.Fields{record.TracepointUntil: 50}, "")
	b.start(20, 2)
	b.end(60, 1)
	b.end(70, 2)
	b.start(80, 1)
	b.end(90, 1)
	b.want(t, "10", "20", "60 success", "70 success", "80 to 90 success")
}

func TestStartsAreHeldOnlySoManyAndSoLong(t *testing.T) {
	b := newBench()
	b.start(1, 0)
	for task := range uint64(maxOpen) {
		b.start(2, task+1)
	}
	b.Sweep()
	b.want(t, "1 unfinished")
	b.job.Now += int64(patience)
	if b.Sweep(); len(b.emitted()) != maxOpen {
		t.Errorf("%d starts are still held", len(b.open))
	}
}

func TestALossHasACountOnlyIfItWasCounted(t *testing.T) {
	b := newBench()
	fields := record.Fields{record.TracepointTime: 10, record.TracepointUntil: 30}
	b.send(record.TracepointLost, fields, "")
	fields[record.TracepointCount] = 7
	b.send(record.TracepointLost, fields, "")
	got := b.emitted()
	if len(got) != 2 || got[0].Count.OK || got[1].Count != event.Some[uint64](7) || got[1].Time != 10 || got[1].HostDuration.Value != 20 {
		t.Errorf("%+v", got)
	}
}

func TestValuesThatMakeNoSenseStayText(t *testing.T) {
	for tail, want := range map[string]string{
		"amdgpu:amdgpu_vm_bo_map\x00start=9\x00last=8":                  "vm_map: start=9 last=8",
		"amdgpu:amdgpu_vm_bo_map\x00start=-1\x00last=8":                 "vm_map: start=-1 last=8",
		"amdgpu:amdgpu_vm_bo_unmap\x00start=0\x00last=4503599627370495": "vm_unmap: start=0 last=4503599627370495",
		"amdgpu:amdgpu_bo_move\x00bo_size=x\x00new_placement=2":         "buffer_move: bo_size=x new_placement=2",
		"amdkfd:migrate\x00bytes=1":                                     "tracepoint amdkfd:migrate: bytes=1",
	} {
		b := newBench()
		b.send(record.Tracepoint, nil, tail)
		if e := b.emitted()[0]; e.Name+": "+e.Message != want || e.Bytes.OK || e.Address.OK || e.From+e.To != "" {
			t.Errorf("%q gives %+v", tail, e)
		}
	}
}
