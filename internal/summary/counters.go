package summary

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// maxCounters holds those of 4,096 GPUs.
const maxCounters = 1 << 16

// counterRowsInReport holds a machine of eight GPUs with seven MIG devices each.
const counterRowsInReport = 64

type counterKey struct {
	Host string `json:"host,omitempty"`
	GPU  string `json:"gpu,omitempty"`
	VGPU string `json:"vgpu"`
	Name string `json:"name"`
	Unit string `json:"unit,omitempty"`
}

// counterTotals weighs a share by the time that it covers, and a level by 1.
type counterTotals struct {
	samples           uint64
	least, most, sum  float64
	weighted, weights float64
	isAmount          bool
}

type counterReport struct {
	counterKey
	Samples uint64  `json:"samples"`
	Min     float64 `json:"min"`
	Max     float64 `json:"max"`
	// An amount in each interval has a Total, and any other counter a Mean.
	Mean  *float64 `json:"mean,omitempty"`
	Total *float64 `json:"total,omitempty"`
}

// addCounter takes those of GPUs and virtual GPUs, and no process's.
func (s *Summary) addCounter(e *event.Event) {
	if e.VGPU == "" {
		return
	}
	if e.Host != "" {
		s.processes.hosts.row(e.Host)
	}
	t, weight := s.counters.row(counterKey{e.Host, e.GPU, e.VGPU, e.Name, e.Unit}), float64(max(e.HostDuration.Value, 1))
	if t.samples++; t.samples == 1 {
		t.least, t.most, t.isAmount = e.Value, e.Value, counter.IsAmount(e)
	}
	t.least, t.most, t.sum = min(t.least, e.Value), max(t.most, e.Value), t.sum+e.Value
	t.weighted, t.weights = t.weighted+e.Value*weight, t.weights+weight
}

func (r *report) addCounters(s *Summary) {
	for key, t := range s.counters.all {
		if key == s.counters.overflow {
			r.UnlistedCounters = t.samples
			continue
		}
		row := counterReport{
			counterKey: counterKey{text.Valid(key.Host), text.Valid(key.GPU), text.Valid(key.VGPU), text.Valid(key.Name), text.Valid(key.Unit)},
			Samples:    t.samples, Min: t.least, Max: t.most,
		}
		if t.isAmount {
			row.Total = &t.sum
		} else {
			row.Mean = new(t.weighted / t.weights)
		}
		r.Counters = append(r.Counters, row)
	}
}

func (v *view) counterTable() {
	byHost := map[string][]counter.Sample{}
	for _, c := range v.Counters {
		s := counter.Sample{Name: c.Name, Unit: c.Unit, GPU: c.GPU, VGPU: c.VGPU, Value: *cmp.Or(c.Mean, c.Total)}
		byHost[c.Host] = append(byHost[c.Host], s)
	}
	var rows [][]string
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		for _, row := range counter.Rows(byHost[host]) {
			cells := row.Cells()
			if len(byHost) > 1 {
				cells[0] = text.Join(" ", host, cells[0])
			}
			rows = append(rows, cells)
		}
	}
	shown, fit := v.rows, v.WithLastCut
	if v.detailed {
		shown, fit = counterRowsInReport, v.WithLastWrapped
	}
	rows, title := topOf(v, shown, "GPU counters, overall", rows)
	columns := counter.Columns(title)
	v.Table(columns, fit(columns, rows))
}
