//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

var recordSamples = flag.Bool("record-samples", false, "record testdata/rank*.gtrace again, and those of keptCaptures that are missing; needs root")

// The samples let the offline commands be tested without root, and show that old captures still
// open. Each holds one rank's batches of launches, which are numbered from 1 by their grids. A batch
// ends with a wait, and shares no segment with another.
const sampleBatches, sampleBatchSize, sampleLaunches = 3, 10, 30

func sampleCapture(t *testing.T, rank int) string {
	t.Helper()
	path, err := filepath.Abs(fmt.Sprintf("testdata/rank%d.gtrace", rank))
	must(t, err)
	return path
}

func recordSample(t *testing.T, rank int) {
	job := exec.Command(caseFile(t, "job"), loadTinyDriver(t))
	job.Env = []string{fmt.Sprint("RANK=", rank), "WORLD_SIZE=2"}
	p := startPuppetWith(t, job)
	const asNode = `echo "node0$0" >/proc/sys/kernel/hostname && exec "$@"`
	tr := startTraceWith(t, exec.Command("unshare", "--uts", "sh", "-c", asNode, fmt.Sprint(rank),
		gtrace, "-p", p.pidText(), "-o", sampleCapture(t, rank)))
	for range sampleBatches {
		p.do(fmt.Sprint("launch ", sampleBatchSize))
		p.awaitOnDisk(sampleCapture(t, rank))
	}
	must(t, tr.Stop())
}

// launchNumbers returns the numbers of one rank's launches.
func launchNumbers(all events, rank int) (numbers []int) {
	for _, e := range all.of("kernel") {
		if e.WorldRank != nil && *e.WorldRank == rank {
			numbers = append(numbers, int(e.Grid[0]))
		}
	}
	return numbers
}

func numbersFrom(first, last int) (numbers []int) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func wantNumbers(t *testing.T, all events, rank int, want []int) {
	t.Helper()
	if got := launchNumbers(all, rank); !slices.Equal(got, want) {
		t.Errorf("rank %d has launches %v, want %v", rank, got, want)
	}
}

func TestEarlierCapturesStillOpen(t *testing.T) {
	for rank := range 2 {
		if *recordSamples {
			recordSample(t, rank)
		}
		wantNumbers(t, exportedEvents(t, sampleCapture(t, rank)), rank, numbersFrom(1, sampleLaunches))
	}
}
