package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// A page is the metrics of one scrape. Every label must have been through label.
type page []prometheus.Metric

func (p *page) gauge(d *prometheus.Desc, value float64, labels ...string) {
	*p = append(*p, prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...))
}

func (p *page) counter(d *prometheus.Desc, value float64, labels ...string) {
	*p = append(*p, prometheus.MustNewConstMetric(d, prometheus.CounterValue, value, labels...))
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (p *page) addState(s *State) {
	p.gauge(probed, float64(s.Probed))
	p.counter(attachFailures, float64(s.AttachFailures))
	p.counter(records, float64(s.Records))
	p.counter(lostRecords, float64(s.Lost))
	p.counter(skippedRecords, float64(s.Skipped))
	if s.Overhead.OK {
		p.gauge(overhead, s.Overhead.Value)
	}
	for _, probes := range s.Shed {
		p.gauge(shed, 1, label(probes))
	}
	p.gauge(keptBytes, float64(s.KeptBytes))
	p.gauge(keptSeconds, s.Kept.Seconds())
	p.counter(stalls, float64(s.Stalls))
	p.gauge(hang, oneIf(len(s.Hangs) > 0))
	distinct := map[Hang]bool{}
	for _, h := range s.Hangs {
		distinct[Hang{label(h.Cause), label(h.AtFault)}] = true
	}
	for h := range distinct {
		p.gauge(hangInfo, 1, h.Cause, h.AtFault)
	}
	for reason, count := range s.Dumps {
		p.counter(dumps, float64(count.Written), label(reason))
		p.counter(dumpFailures, float64(count.Failed), label(reason))
	}
	p.gauge(dumping, oneIf(s.Dumping))
	if !s.LastDump.IsZero() {
		p.gauge(lastDumpTime, float64(s.LastDump.UnixMilli())/1e3)
		p.gauge(lastDumpDuration, s.LastDumpTook.Seconds())
	}
}

func (p *page) addProcess(live Process, pid, rank string) {
	p.gauge(processInfo, 1, pid, rank, label(live.Command))
	if live.Idle.OK {
		p.gauge(idle, live.Idle.Value.Seconds(), pid, rank)
		p.gauge(stalled, oneIf(live.Stalled), pid, rank)
	}
}

func (p *page) addSeries(of *process, pid, rank string) {
	for k, s := range of.series {
		f := k.family
		labels := slices.Concat([]string{pid, rank}, k.labels[:len(f.labels)])
		if f.calls != nil {
			p.counter(f.calls, float64(s.calls), labels...)
		}
		if f.bytes != nil && s.bytes.OK {
			p.counter(f.bytes, s.bytes.Value, labels...)
		}
		if f.seconds != nil && s.seconds.OK {
			p.counter(f.seconds, s.seconds.Value, labels...)
		}
		if f.value != nil {
			p.gauge(f.value, s.value, labels...)
		}
		if f.sum != nil {
			p.counter(f.sum, s.sum, labels...)
		}
		if s.timed != nil {
			p.addTimed(f.timed, s.timed, labels)
		}
	}
}

func (p *page) addTimed(f *timedFamily, t *timed, labels []string) {
	buckets, upTo := map[float64]uint64{}, uint64(0)
	for i, bound := range bounds {
		upTo += t.buckets[i]
		buckets[bound] = upTo
	}
	*p = append(*p, prometheus.MustNewConstHistogram(f.duration, t.count, t.seconds, buckets, labels...))
	if t.shown.count == 0 {
		return
	}
	p.gauge(f.shortest, t.shown.shortest, labels...)
	p.gauge(f.longest, t.shown.longest, labels...)
	for i, d := range f.rates {
		if rate := t.shown.rates[i]; rate.seconds > 0 {
			p.gauge(d, rate.amount/rate.seconds, labels...)
		}
	}
}
