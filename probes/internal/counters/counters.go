//go:build linux

// Package counters finds the machine's GPUs, and reads their counters from every source that it has.
// Each source has a goroutine of its own, since a broken GPU can hold a read up for good.
package counters

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

const (
	// patience is how long a source may take. nvidia-smi needs seconds for each GPU that nothing keeps awake.
	patience = 30 * time.Second
	// closePatience keeps a source that is stuck from delaying gtrace's end.
	closePatience = 2 * time.Second
	// A problem is reported again once it has been gone for problemLife, which is above any source's time
	// between tries. A source may have maxProblems at a time.
	problemLife = 10 * time.Minute
	maxProblems = 32
)

// A Set is the sources of one machine. It is not safe for concurrent use.
type Set struct {
	machine source.Machine
	workers []*worker
	// unlisted is why the PCI bus could not be read.
	unlisted error
}

// Open finds the GPUs and their sources. The caller must Close the Set.
func Open(machine source.Machine) *Set {
	set := new(Set)
	machine.GPUs, set.unlisted = onBus(machine)
	set.machine = machine
	for _, s := range sources {
		if opened := s.open(machine); opened != nil {
			set.workers = append(set.workers, &worker{name: s.name, source: opened, busy: make(chan struct{}, 1)})
		}
	}
	return set
}

// Empty reports, without waiting for a driver, whether no GPU has been found.
func (set *Set) Empty() bool { return len(set.machine.GPUs)+len(set.workers) == 0 }

// outdated reports whether a GPU has come or gone, or has changed its driver.
func (set *Set) outdated() bool {
	now, _ := onBus(set.machine) // then there are none
	return !slices.EqualFunc(now, set.machine.GPUs, func(a, b counter.GPU) bool { return a.Address == b.Address && a.Driver == b.Driver })
}

// A worker calls one source, one call at a time.
type worker struct {
	name   string
	source source.Source
	// busy is full during a call, which may have been given up on.
	busy chan struct{}
}

// ask gives up on a call when ctx is done or its time is up. One that panics is an error.
func ask[T any](ctx context.Context, w *worker, limit time.Duration, call func() (T, error)) (none T, _ error) {
	stuck := &counter.Problem{
		Code: "counters_stuck", Message: fmt.Sprintf("the counters of %s have not answered for %s", w.name, limit),
		Cure: "look for errors of the GPU in dmesg", Lost: limit,
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, stuck)
	defer cancel()
	select {
	case w.busy <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	var value T
	answered := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("a bug in gtrace's reading of %s: %v", w.name, fault)
			}
			<-w.busy
			answered <- err
		}()
		value, err = call()
	}()
	select {
	case err := <-answered:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// GPUs returns the GPUs with their virtual ones, and why anything is missing.
func (set *Set) GPUs(ctx context.Context) (gpus []counter.GPU, problems []counter.Problem) {
	gpus, problems = slices.Clone(set.machine.GPUs), counter.Problems(set.unlisted)
	for _, w := range set.workers {
		known, err := ask(ctx, w, patience, w.source.GPUs)
		problems = append(problems, counter.Problems(err)...)
		for _, more := range known {
			i := slices.IndexFunc(gpus, func(gpu counter.GPU) bool { return gpu.Address == more.Address })
			if i < 0 {
				gpus = append(gpus, more)
				continue
			}
			gpus[i].Model, gpus[i].Virtual = cmp.Or(more.Model, gpus[i].Model), append(gpus[i].Virtual, more.Virtual...)
		}
	}
	for i := range gpus {
		complete(set.machine, &gpus[i])
		slices.SortStableFunc(gpus[i].Virtual, func(a, b counter.VGPU) int { return counter.CompareIDs(a.ID, b.ID) })
	}
	return gpus, problems
}

// Poll reads each source at once and then at every interval, until ctx is done. deliver gets one
// Reading at a time, and none after Poll has returned.
func (set *Set) Poll(ctx context.Context, deliver func(counter.Reading)) {
	var mutex sync.Mutex
	var polling sync.WaitGroup
	for _, w := range set.workers {
		polling.Go(func() {
			w.poll(ctx, set.machine.Interval, func(r counter.Reading) {
				mutex.Lock()
				defer mutex.Unlock()
				deliver(r)
			})
		})
	}
	polling.Wait()
	<-ctx.Done()
}

func (w *worker) poll(ctx context.Context, interval time.Duration, deliver func(counter.Reading)) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	lastSeen := map[counter.Problem]time.Time{}
	for {
		samples, err := ask(ctx, w, patience, w.source.Read)
		if ctx.Err() != nil {
			return
		}
		reading := counter.Reading{Time: time.Now(), Samples: samples}
		maps.DeleteFunc(lastSeen, func(_ counter.Problem, at time.Time) bool { return reading.Time.Sub(at) > problemLife })
		for _, problem := range counter.Problems(err) {
			if _, known := lastSeen[problem]; problem.Lost == 0 {
				if !known && len(lastSeen) == maxProblems {
					continue
				} else if lastSeen[problem] = reading.Time; known {
					continue
				}
			}
			reading.Problems = append(reading.Problems, problem)
		}
		deliver(reading)
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// Close closes the sources, but for one that is stuck.
func (set *Set) Close() {
	var closing sync.WaitGroup
	for _, w := range set.workers {
		closing.Go(func() {
			_, _ = ask(context.Background(), w, closePatience, func() (bool, error) { w.source.Close(); return true, nil })
		})
	}
	closing.Wait()
}
