package export

import "github.com/gtrace/gtrace/export/internal/metrics"

// Metrics is a prometheus.Collector of live events, with a bounded number of series. Give it each event
// with Add(*decode.Event), and call EndWindow(time.Time) at a steady pace. It is safe for concurrent use.
type Metrics = metrics.Metrics

// MetricsState is what Metrics show that no event tells, and the others are its parts.
type (
	MetricsState   = metrics.State
	MetricsProcess = metrics.Process
	MetricsHang    = metrics.Hang
	MetricsDumps   = metrics.Dumps
)

// NewMetrics returns Metrics that call state at each scrape and each EndWindow. It must not use them.
func NewMetrics(state func() MetricsState) *Metrics { return metrics.New(state) }
