//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/gtrace/gtrace/internal/testbed"
)

const dumpsName = "dumps"

// gtraceIn makes a command that follows all that this process starts, and cannot outlive it.
func gtraceIn(dir, gtrace string, arguments ...string) *exec.Cmd {
	command := exec.Command(gtrace, slices.Concat(arguments, []string{"-p", strconv.Itoa(os.Getpid())})...)
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// A watch is the gtrace that is never killed, since a restart would hide a leak.
type watch struct {
	*testbed.Tracer
	address string
	// heapFrom is where the present round begins in its log.
	heapFrom int
}

func startWatch(gtrace, dir string) (*watch, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	// What it keeps is at its limit within the first round. The budgets are kept, but shed nothing.
	command := gtraceIn(dir, gtrace, "watch", "--listen", "127.0.0.1:0", "--dumps", dumpsName, "--window", "1",
		"--keep", "10", "--keep-bytes", "2M", "--max-overhead", "100%")
	command.Env = append(os.Environ(), testbed.GCTrace)
	tracer, err := testbed.StartTracer(command)
	if err != nil {
		return nil, err
	}
	w := &watch{Tracer: tracer}
	found := regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/metrics`).FindStringSubmatch(w.Stderr())
	if found == nil {
		w.Kill()
		return nil, fmt.Errorf("the watch names no address:\n%s", w.log())
	}
	w.address = found[1]
	return w, nil
}

// collection matches the Go runtime's line for one, and takes the MiB that survived it.
var collection = regexp.MustCompile(`(?m)^gc \d+ @.* \d+->\d+->(\d+) MB.*\n`)

func (w *watch) log() string { return collection.ReplaceAllString(w.Stderr(), "") }

// leastHeap leaves out most of what was only passing through. It is 0 if the round had no collection.
func (w *watch) leastHeap() (least int) {
	for _, found := range collection.FindAllStringSubmatch(w.Stderr()[w.heapFrom:], -1) {
		if live, _ := strconv.Atoi(found[1]); least == 0 || live < least {
			least = live
		}
	}
	return least
}

func (w *watch) forgetHeap() { w.heapFrom = len(w.Stderr()) }

func (w *watch) dump() error {
	dumps := func() int { return strings.Count(w.Stderr(), "Dumped ") }
	before := dumps()
	err := w.Process.Signal(syscall.SIGUSR1)
	if err == nil {
		err = await("a dump", func() (bool, error) { return dumps() > before, nil })
	}
	if err != nil {
		return fmt.Errorf("%w; the watch said:\n%s", err, w.log())
	}
	return nil
}

// A page is one scrape of the metrics.
type page model.Vector

// client holds no connection between scrapes, which would count among the watch's descriptors.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

func (w *watch) scrape() (all page, err error) {
	response, err := client.Get("http://" + w.address + "/metrics")
	if err != nil {
		return nil, fmt.Errorf("%w; the watch said:\n%s", err, w.log())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the metrics' status is %s", response.Status)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	samples, extractErr := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return page(samples), errors.Join(err, extractErr)
}

// sum takes a name without its prefix, and perhaps a pid.
func (p page) sum(name string, pid ...int) (total int64) {
	for _, s := range p {
		if string(s.Metric[model.MetricNameLabel]) == "gtrace_"+name && (len(pid) == 0 || string(s.Metric["pid"]) == strconv.Itoa(pid[0])) {
			total += int64(s.Value)
		}
	}
	return total
}
