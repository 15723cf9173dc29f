package decode

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// counter takes a sample of a process, or with nil, of a GPU.
func (d *decoder) counter(p *process, r record.Record) {
	var info record.CounterInfo
	bits, known := r.Get(record.CounterValue)
	value := math.Float64frombits(bits)
	if !known || math.IsNaN(value) || math.IsInf(value, 0) || json.Unmarshal(r.Tail(), &info) != nil {
		return
	}
	e := d.job.NewEvent(event.KindCounter, info.Name, r.Time())
	counter.FillSample(&e.Event, counter.Sample{Name: info.Name, Unit: info.Unit, Value: value, GPU: info.GPU, VGPU: info.VGPU, Over: coveredBy(r)})
	if p != nil {
		p.Emit(e)
	} else if r.Process() == 0 {
		d.job.Host = cmp.Or(d.job.Host, info.Host)
		d.job.Emit(e)
	}
}

func (d *decoder) counterLoss(r record.Record) {
	why := record.NoteInfo{Code: "counters_lost"}
	_ = json.Unmarshal(r.Tail(), &why) // a loss with no reason is still a loss
	e := d.job.NewEvent(event.KindLost, why.Code, r.Time())
	counter.FillProblem(&e.Event, counter.Problem{Code: why.Code, Message: why.Message, Cure: why.Cure, Lost: max(coveredBy(r), 1)})
	d.job.Emit(e)
}

func coveredBy(r record.Record) time.Duration { return time.Duration(r.OrZero(record.CounterOver)) }
