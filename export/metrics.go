package export

import "github.com/gtrace/gtrace/export/internal/metrics"

// Metrics is a prometheus.Collector of live events, with a bounded number of series. Give it each event
// with Add(*decode.Event), and call EndWindow(time.Time) at a steady pace. It is safe for concurrent use.
type Metrics = metrics.Metrics

// MetricsState is what Metrics show that no event tells.
type MetricsState = metrics.State

// A MetricsProcess is one that is alive.
type MetricsProcess = metrics.Process

// A MetricsHang is one finding on a job that is stuck.
type MetricsHang = metrics.Hang

// MetricsDumps counts the dumps of one reason.
type MetricsDumps = metrics.Dumps

// NewMetrics returns Metrics that call state at each scrape and each EndWindow. It must not use them.
func NewMetrics(state func() MetricsState) *Metrics { return metrics.New(state) }
