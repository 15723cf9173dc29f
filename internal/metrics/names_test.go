package metrics

import (
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gtrace/gtrace/internal/testbed/pinned"
)

func TestMetricsAndLabelsStayAsPinned(t *testing.T) {
	all := []*prometheus.Desc{
		processInfo, idle, stalled, straggler, probed, stalls, hang, hangInfo, dumps, dumpFailures, dumping, lastDumpTime, lastDumpDuration,
		keptBytes, keptSeconds, records, lostRecords, losses, skippedRecords, attachFailures, overhead, shed, overflowedEvents,
	}
	for _, f := range []*family{
		collectives, matmuls, kernels, graphs, copies, allocations, frees, waits, collections, loaderWaits, driverEvents, samples, amounts,
	} {
		all = append(all, f.calls, f.bytes, f.seconds, f.value, f.sum)
		if f.timed != nil {
			all = append(append(all, f.timed.duration, f.timed.shortest, f.timed.longest), f.timed.rates...)
		}
	}
	parts := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`)
	var today []string
	for _, d := range all {
		if d == nil {
			continue
		}
		found := parts.FindStringSubmatch(d.String())
		today = append(today, found[1])
		for label := range strings.FieldsFuncSeq(found[2], func(c rune) bool { return c == ',' }) {
			today = append(today, found[1]+" "+label)
		}
	}
	pinned.Check(t, "metrics", today)
}
