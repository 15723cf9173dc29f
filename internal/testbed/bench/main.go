//go:build linux

// Bench measures what gtrace costs, with its default flags, and prints each figure beside its target.
// It needs root and an otherwise idle machine.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"text/tabwriter"
)

// A suite is one run of the benchmarks.
type suite struct {
	gtrace string
	table  *tabwriter.Writer
}

func main() {
	log.SetFlags(0)
	gtrace := flag.String("gtrace", "./gtrace", "the gtrace `program` to measure")
	only := flag.String("run", "", "run only the benchmarks that match this `pattern`, such as agent")
	flag.Parse()
	if os.Geteuid() != 0 {
		log.Fatal("the benchmarks need root: run sudo -E make bench")
	}
	s := suite{gtrace: must(filepath.Abs(*gtrace)), table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	selected := must(regexp.Compile(*only))
	for _, benchmark := range []struct {
		name string
		run  func()
	}{
		{"launch", s.launch}, {"collective", s.collective}, {"flood", s.flood}, {"attach", s.attach},
		{"stacks", s.stacks}, {"dispatch", s.dispatch}, {"poller", s.poller}, {"report", s.report},
		{"slowdown", s.slowdown}, {"max-overhead", s.maxOverhead},
		{"agent-asleep", s.asleep}, {"agent-awake", s.awake}, {"agent-wake-stall", s.wakeStall}, {"agent-inject", s.inject},
	} {
		if selected.MatchString(benchmark.name) {
			log.Printf("measuring: %s", benchmark.name)
			benchmark.run()
		}
	}
	kernel := must(os.ReadFile("/proc/sys/kernel/osrelease"))
	fmt.Printf("\n%d cores, %s, Linux %s\n", runtime.NumCPU(), runtime.GOARCH, kernel)
	check(s.table.Flush())
}

// figure prints a measurement that has no target of its own.
func (s suite) figure(name, format string, values ...any) {
	fmt.Fprintf(s.table, "%s\t%s\t\t\n", name, fmt.Sprintf(format, values...))
}

// target prints a measurement beside its target.
func (s suite) target(name, value, target string, met bool) {
	fmt.Fprintf(s.table, "%s\t%s\t%s\t%s\n", name, value, target, map[bool]string{true: "met", false: "MISSED"}[met])
}

// check panics, so that deferred calls still end the jobs and tracers.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
