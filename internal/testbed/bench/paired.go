//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A round holds the nanoseconds of a call in each of several jobs, which were timed within moments
// of each other.
type round []float64

// interleave takes the measurements in a new order each round, so that none always follows another.
func interleave(count int, measurements ...func() float64) []round {
	all := make([]round, count)
	for i := range all {
		all[i] = make(round, len(measurements))
		for _, which := range rand.Perm(len(measurements)) {
			all[i][which] = measurements[which]()
		}
	}
	return all
}

func timer(bench *testbed.Bench, loop testbed.Loop, calls int64) func() float64 {
	return func() float64 { return must(bench.Run(loop, calls)).NsPerCall }
}

// startPinned starts a bench whose calling thread keeps to the same core as that of every other.
func startPinned(nccl testbed.NCCL, variables ...string) *testbed.Bench {
	bench := must(testbed.StartAllReduceBench(nccl, variables...))
	var allowed, one unix.CPUSet
	check(unix.SchedGetaffinity(0, &allowed))
	for core := 0; one.Count() == 0; core++ {
		if allowed.IsSet(core) {
			one.Set(core)
		}
	}
	check(unix.SchedSetaffinity(bench.PID, &one))
	return bench
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// trials are the rounds of several sets of fresh processes. Where its memory happens to lie makes a
// process faster or slower for good, so more rounds of one set would not make an estimate better.
type trials [][]round

// An estimate is a mean, and half the width of its 95% confidence interval.
type estimate struct{ mean, error float64 }

// estimate takes the median of a quantity over each trial's rounds, and the mean of those.
func (t trials) estimate(quantity func(round) float64) (e estimate) {
	n := float64(len(t))
	var medians []float64
	for _, trial := range t {
		var values []float64
		for _, r := range trial {
			values = append(values, quantity(r))
		}
		medians = append(medians, median(values))
		e.mean += median(values) / n
	}
	var squares float64
	for _, m := range medians {
		squares += (m - e.mean) * (m - e.mean)
	}
	e.error = student(n-1) * math.Sqrt(squares/(n-1)/n)
	return e
}

// student approximates the 97.5th percentile of Student's t, to 1% from four degrees of freedom on.
func student(freedom float64) float64 { return 1.96 + 2.372/freedom + 2.823/(freedom*freedom) }

func (e estimate) format(digits int, unit string) string {
	return fmt.Sprintf("%.*f ± %.*f%s", digits, e.mean, digits, e.error, unit)
}

// below prints an estimate beside its limit, and gives no verdict where its error reaches across that.
func (s suite) below(name, value, target string, e estimate, limit float64) {
	if math.Abs(e.mean-limit) < e.error {
		fmt.Fprintf(s.table, "%s\t%s\t%s\tTOO NOISY TO TELL\n", name, value, target)
		return
	}
	s.target(name, value, target, e.mean < limit)
}
