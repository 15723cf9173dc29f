//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/generated"
)

// report times gtrace report on a job of 128 machines, and on a tenth of it by length and by width.
func (s suite) report() {
	const ranks, steps = 1024, 500
	whole, peak := s.timeReport(ranks, steps)
	s.target("report on 1,024 ranks of 10,000 collectives", fmt.Sprintf("%.1f s", whole), "within a minute", whole <= 60)
	s.target("  peak memory", fmt.Sprintf("%.0f MB", peak), "within 1 GB", peak <= 1000)
	shorter, _ := s.timeReport(ranks, steps/10)
	s.target("  against 1,000 collectives each", fmt.Sprintf("%.1fx", whole/shorter), "at most 12x", whole <= 12*shorter)
	narrower, _ := s.timeReport(104, steps)
	s.target("  against 104 ranks", fmt.Sprintf("%.1fx", whole/narrower), "at most 12x", whole <= 12*narrower)
}

func (s suite) timeReport(ranks, steps int) (seconds, megabytes float64) {
	const late = 77
	folder := must(os.MkdirTemp("", "gtrace-bench-"))
	defer os.RemoveAll(folder)
	check(generated.Job{
		Ranks: ranks, PerHost: 8, Tensor: 8, Steps: steps, Layers: 19,
		Pause: map[int]time.Duration{late: 10 * time.Millisecond}, Clocks: map[int]generated.Clock{3: {Ahead: 2 * time.Second, PPM: 50}},
	}.Write(folder))
	// A child's peak starts at its parent's, and making the captures takes more than reading them.
	debug.FreeOSMemory()
	check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))

	command, began := exec.Command(s.gtrace, "report", "--json", folder), time.Now()
	out := must(command.Output())
	seconds = time.Since(began).Seconds()
	var report struct{ Findings []struct{ Ranks []int } }
	if check(json.Unmarshal(out, &report)); len(report.Findings) != 1 || !slices.Equal(report.Findings[0].Ranks, []int{late}) {
		panic(fmt.Errorf("rank %d is late, and the findings name %v", late, report.Findings))
	}
	return seconds, peakMegabytes(command.ProcessState)
}
