package decode

import (
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func TestCallWithATaskOfRCCLsOwnGetsItsKernel(t *testing.T) {
	const allToAllPivot = 8
	s := newScript(t, record.ProcessInfo{})
	s.allReduce(record.Fields{record.CollectiveFunction: uint64(record.AlltoAll)})
	s.hit(record.Plan, record.Fields{record.PlanComm: 0xc0, record.PlanOwnComm: 0xc0, record.PlanTasks: 1})
	s.hit(record.Task, record.Fields{record.TaskFunction: allToAllPivot})
	s.launch(streamA)
	if got := s.decoded().of(event.KindCollective); len(got) != 1 || got[0].Launch != 1 {
		t.Errorf("collectives: %+v", got)
	}
}
