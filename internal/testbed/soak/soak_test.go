//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

func TestATinySoakPasses(t *testing.T) {
	testbed.RequireRoot(t)
	dir := t.TempDir()
	gtrace, err := testbed.BuildGtrace(dir)
	if err == nil {
		err = run(options{gtrace: gtrace, dir: dir, seed: 1, events: 20_000, rounds: 2}, t.Output())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestGrowthFailsButWarmingUpAndOnePeakDoNot(t *testing.T) {
	flat := func() []sample {
		samples := make([]sample, 20)
		for i := range samples {
			samples[i] = sample{heap: min(5*(i+1), 20), resident: 40, threads: 70, mappings: 40}
		}
		samples[18].resident = 400
		return samples
	}
	if err := judge(flat()); err != nil {
		t.Error(err)
	}
	for name, grow := range map[string]func(*sample, int){
		"heap":     func(s *sample, round int) { s.heap += round / 2 },
		"resident": func(s *sample, round int) { s.resident += 2 * round },
		"threads":  func(s *sample, round int) { s.threads += 10 * round },
		"mappings": func(s *sample, round int) { s.mappings += round },
		"unknown":  func(s *sample, _ int) { s.heap = 0 },
	} {
		samples := flat()
		for i := range samples {
			grow(&samples[i], i)
		}
		if err := judge(samples); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
