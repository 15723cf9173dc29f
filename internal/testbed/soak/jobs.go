//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// A job is one that comes and goes.
type job interface {
	testbed.Gated
	Go() error
	Done() error
	Quit() error
	// result is what the job and the simulator have logged, without times, addresses and polls.
	result() ([]string, error)
}

// A kind of job has the same result in each run.
type kind struct {
	name     string
	launch   func() (job, error)
	untraced []string
}

// A lane runs one job at a time, and one for so many of the steady jobs' events.
type lane struct {
	eventsEach int64
	kinds      []*kind
}

// prepareLanes gives the quickest job a lane of its own, for many lifetimes.
func prepareLanes(o options) ([]lane, error) {
	floods, err := buildFlood()
	if err != nil {
		return nil, err
	}
	agent, err := testbed.AgentVariables(o.gtrace, filepath.Join(o.dir, "agent"))
	if err != nil {
		return nil, err
	}
	nvidia := func(options testbed.Options) func() (job, error) {
		return func() (job, error) {
			j, err := testbed.Launch(options)
			return nvidiaJob{j}, err
		}
	}
	lanes := []lane{{50_000, []*kind{
		{name: "with a new driver file", launch: func() (job, error) { return floods.launch() }},
	}}, {500_000, []*kind{
		{name: "with every collective", launch: nvidia(testbed.Options{Workload: testbed.Coverage, Steps: 2})},
		{name: "with the agent", launch: nvidia(testbed.Options{Steps: 10, Env: agent})},
		{name: "in Python", launch: func() (job, error) {
			j, err := parallel.Launch(parallel.Options{Options: testbed.Options{Ranks: 2, Steps: 10}})
			if err != nil {
				return nil, err
			}
			return nvidiaJob{j.Job}, nil
		}},
		{name: "on ROCm", launch: func() (job, error) {
			j, err := rocm.Launch(rocm.Options{Steps: 10})
			return amdJob{j}, err
		}},
	}}}
	var group errgroup.Group
	for _, k := range slices.Concat(lanes[0].kinds, lanes[1].kinds) {
		group.Go(func() (err error) {
			if k.untraced, err = k.complete(func() {}); err != nil {
				return fmt.Errorf("an untraced job %s: %w", k.name, err)
			}
			return nil
		})
	}
	return lanes, group.Wait()
}

func (k *kind) complete(atGate func()) (result []string, err error) {
	j, err := k.launch()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	for _, step := range []func() error{j.Ready, func() error { atGate(); return j.Go() }, j.Done, j.Quit} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if result, err = j.result(); err == nil && len(result) == 0 {
		err = errors.New("it logged nothing")
	}
	slices.Sort(result) // its threads have no one order
	return result, err
}

// cutShort kills a job while it starts, or while it works.
func (k *kind) cutShort(random *rand.Rand) error {
	j, err := k.launch()
	if err != nil {
		return err
	}
	if random.IntN(2) == 0 {
		if err = j.Ready(); err == nil {
			err = j.Go()
		}
	}
	pause(random, 200*time.Millisecond)
	return errors.Join(err, j.Close())
}

func (s *soak) runJob(random *rand.Rand, k *kind, killed bool) error {
	if killed {
		s.tally.add("jobs killed, "+k.name, 1)
		return k.cutShort(random)
	}
	result, err := k.complete(func() { pause(random, 300*time.Millisecond) })
	if err != nil {
		return fmt.Errorf("a job %s: %w", k.name, err)
	}
	if !slices.Equal(k.untraced, result) {
		return fmt.Errorf("a job %s has another result (-untraced +traced):\n%s", k.name, cmp.Diff(k.untraced, result))
	}
	s.tally.add("jobs with the untraced result, "+k.name, 1)
	return nil
}

type nvidiaJob struct{ *testbed.Job }

func (j nvidiaJob) result() (lines []string, err error) {
	for rank := range j.Options.Ranks {
		truth, err := j.Truth(rank)
		if err != nil {
			return nil, err
		}
		for _, c := range truth.Calls {
			if c.Kind != testbed.KindQuery {
				lines = append(lines, fmt.Sprintln(rank, c.API, c.Name, c.Comm, c.Count, c.Bytes, c.Grid, c.Block, "returned", c.Result))
			}
		}
		for _, w := range truth.Device {
			lines = append(lines, fmt.Sprintln(rank, "ran", w.Kind, w.Name, w.Comm, w.Bytes, w.Grid, w.Block))
		}
	}
	return lines, nil
}

type amdJob struct{ *rocm.Job }

func (j amdJob) result() (lines []string, err error) {
	truth, err := j.Truth()
	for _, c := range truth.Calls {
		if c.Kind != testbed.KindQuery {
			lines = append(lines, fmt.Sprintln(c.GPU, c.API, c.Name, c.Bytes, c.Grid, c.Block))
		}
	}
	for _, p := range truth.Kernels() {
		lines = append(lines, fmt.Sprintln(p.GPU, "ran", p.Symbol, p.Grid, p.Workgroup))
	}
	return lines, err
}
