//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// A sample is the watch's size at the end of a round.
type sample struct {
	events, probed int64
	held           held
	// heap and resident are in MiB. The latter leaves out files and the ring.
	heap, resident, threads, mappings int
}

// held is what must be no more after any round than after the first.
type held struct{ Descriptors, BPFObjects, Series int }

func (h held) within(first held) bool {
	return h.Descriptors <= first.Descriptors && h.BPFObjects <= first.BPFObjects && h.Series <= first.Series
}

const sampleHeading = "heap MiB  resident MiB  threads  mappings  descriptors  BPF objects  series"

func (s sample) String() string {
	return fmt.Sprintf("%8d %13d %8d %9d %12d %12d %7d", s.heap, s.resident, s.threads, s.mappings, s.held.Descriptors, s.held.BPFObjects, s.held.Series)
}

func (w *watch) sample(jobs *steady) (sample, error) {
	process, err := procfs.NewProc(w.Process.Pid)
	if err != nil {
		return sample{}, fmt.Errorf("%w; the watch said:\n%s", err, w.log())
	}
	status, statusErr := process.NewStatus()
	stat, statErr := process.Stat()
	mappings, mapsErr := process.ProcMaps()
	targets, targetsErr := process.FileDescriptorTargets()
	p, err := w.scrape()
	s := sample{
		events: jobs.counted(p), probed: p.sum("processes"),
		heap: w.leastHeap(), resident: int(status.RssAnon >> 20), threads: stat.NumThreads, mappings: len(mappings),
	}
	s.held.Descriptors = len(targets)
	for _, target := range targets {
		if strings.HasPrefix(target, "anon_inode:bpf") {
			s.held.BPFObjects++
		}
	}
	// The series of no process, such as the causes of losses, appear when they first happen.
	for _, series := range p {
		if series.Metric["pid"] != "" {
			s.held.Series++
		}
	}
	return s, errors.Join(err, statusErr, statErr, mapsErr, targetsErr)
}

// minRounds gives each quarter of a run two samples.
const minRounds = 8

// judge compares the last quarter of a run with the second, for what the Go runtime lets wander. In the
// first, buffers and caches are still filling.
func judge(samples []sample) (err error) {
	if len(samples) < minRounds {
		return nil
	}
	quarter := len(samples) / 4
	for _, figure := range []struct {
		name  string
		of    func(sample) int
		slack int
	}{
		{"heap, in MiB,", func(s sample) int { return s.heap }, 3},
		{"resident memory, in MiB,", func(s sample) int { return s.resident }, 16},
		// The runtime keeps each thread that it has ever needed, and up to 64 may be closing probes at once.
		{"number of threads", func(s sample) int { return s.threads }, 64},
		{"number of mappings", func(s sample) int { return s.mappings }, 8},
	} {
		median := func(samples []sample) int {
			var values []int
			for _, s := range samples {
				values = append(values, figure.of(s))
			}
			slices.Sort(values)
			return values[len(values)/2]
		}
		switch early, late := median(samples[quarter:2*quarter]), median(samples[len(samples)-quarter:]); {
		case early == 0 || late == 0:
			err = errors.Join(err, fmt.Errorf("the watch's %s is unknown: give each round more events", figure.name))
		case late > early+figure.slack:
			err = errors.Join(err, fmt.Errorf("the watch's %s grew from %d to %d", figure.name, early, late))
		}
	}
	return err
}
