package decode

import (
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// planned writes an all-reduce and the plan, task and launch that NCCL makes of it.
func (s *script) planned(sequence, deferred uint64) {
	s.allReduce(nil)
	s.hit(record.Plan, record.Fields{
		record.PlanComm: 0xc0, record.PlanOwnComm: 0xc0, record.PlanTasks: 1, record.PlanDeferred: deferred,
		record.PlanSequence + record.Field(record.AllReduce): sequence,
	})
	s.hit(record.Task, record.Fields{record.TaskFunction: uint64(record.AllReduce), record.TaskCount: 1, record.TaskType: 0})
	s.launch(streamA)
}

func TestSequenceThatMayBeStaleIsAbsent(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.planned(7, 0)
	s.planned(7, 0) // NCCL has not advanced its counter
	s.planned(8, 1) // it will, on another thread
	s.planned(9, 0)
	want := []event.Optional[uint64]{event.Some(uint64(7)), {}, {}, event.Some(uint64(9))}
	got := s.decoded().of(event.KindCollective)
	if len(got) != len(want) {
		t.Fatalf("%d collectives", len(got))
	}
	for i, e := range got {
		if e.Collective.Seq != want[i] || e.Launch != uint64(i+1) {
			t.Errorf("collective %d has seq %v and launch %d", i, e.Collective.Seq, e.Launch)
		}
	}
}

func TestFailedCallDoesNotTakeTheNextKernel(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.allReduce(nil)
	s.planned(0, 0)
	s.sync(streamA)
	got := s.decoded().of(event.KindCollective)
	if len(got) != 2 || got[0].Launch != 0 || got[0].Span.Timing != event.Untimed || got[1].Span.Timing != event.Bound {
		t.Errorf("collectives: %+v", got)
	}
}

func TestGroupThatBeganBeforeTheAttachIsLaunchedWhole(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.allReduce(nil)
	s.allReduce(nil)
	s.hit(record.GroupEnd, nil)
	s.hit(record.Plan, record.Fields{record.PlanComm: 0xc0, record.PlanOwnComm: 0xc0})
	s.launch(streamA)
	if got := s.decoded().of(event.KindCollective); len(got) != 2 || got[0].Launch != 1 || got[1].Launch != 1 {
		t.Errorf("collectives: %+v", got)
	}
}

func TestImplausibleCommunicatorGivesNoValues(t *testing.T) {
	for name, fields := range map[string]record.Fields{
		"rank past the size": {record.CommRank: 2, record.CommHash: 5},
		"negative rank":      {record.CommRank: 0xffffffff, record.CommHash: 5},
	} {
		s := newScript(t, record.ProcessInfo{})
		s.allReduce(fields)
		if e := s.decoded().of(event.KindCollective)[0]; *e.Comm != (event.Communicator{Handle: 0xc0}) || e.Process.WorldRank.OK {
			t.Errorf("%s: %+v", name, e.Comm)
		}
	}
}

func TestWorldRank(t *testing.T) {
	for _, c := range []struct {
		name        string
		environment map[string]string
		want        int
	}{
		{"largest communicator", nil, 5},
		{"torchrun under Slurm", map[string]string{"RANK": "3", "SLURM_PROCID": "0"}, 3},
		{"a pod for each node", map[string]string{"RANK": "1", "WORLD_SIZE": "2"}, 5},
		{"a Slurm task for each GPU", map[string]string{"SLURM_PROCID": "6", "SLURM_NTASKS": "8"}, 6},
		{"a Slurm task for each node", map[string]string{"SLURM_PROCID": "1", "SLURM_NTASKS": "2"}, 5},
	} {
		s := newScript(t, record.ProcessInfo{Environment: c.environment})
		s.sync(streamA)
		s.allReduce(nil)
		s.allReduce(record.Fields{record.CommHandle: 0xc1, record.CommRank: 5, record.CommRanks: 8})
		for _, e := range s.decoded() {
			if e.Process.WorldRank != event.Some(c.want) {
				t.Errorf("%s: a %s has world rank %v, want %d", c.name, e.Kind, e.Process.WorldRank, c.want)
			}
		}
	}
}

func TestProcessThatMakesNoGPUCallHasNoRank(t *testing.T) {
	s := newScript(t, record.ProcessInfo{Environment: map[string]string{"RANK": "3"}})
	s.hit(record.Mark, nil)
	if e := s.decoded().of(event.KindMark)[0]; e.Process.WorldRank.OK {
		t.Errorf("a data worker has rank %d", e.Process.WorldRank.Value)
	}
}
