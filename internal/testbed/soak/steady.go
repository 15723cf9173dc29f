//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gtrace/gtrace/internal/testbed"
)

const (
	// maxBatch fits in the ring several times.
	maxBatch              = 50_000
	launchesPerCollective = 100
	// steadyProcesses are the flood, and the two ranks.
	steadyProcesses = 3
)

// steady are the jobs that live from before the first gtrace until after the last, and make most events.
type steady struct {
	flood *flood
	ranks *testbed.Bench

	launches int64
	untraced string
	// made counts kernels and collectives since the watch began.
	made int64
}

func startSteady(eventsPerRound int64) (_ *steady, err error) {
	s := &steady{launches: min(max(eventsPerRound, launchesPerCollective), maxBatch)}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	nccl, err := testbed.InstallNCCL(testbed.DefaultNCCL)
	if err != nil {
		return nil, err
	}
	if s.ranks, err = testbed.StartAllReduceBench(nccl); err != nil {
		return nil, err
	}
	build, err := buildFlood()
	if err != nil {
		return nil, err
	}
	if s.flood, err = build.launch(); err != nil {
		return nil, err
	}
	if err = s.flood.Ready(); err != nil {
		return nil, err
	}
	s.untraced, err = s.flood.answer(s.launches)
	return s, err
}

func (s *steady) close() {
	if s.ranks != nil {
		_ = s.ranks.Close() // the verdict is in
	}
	if s.flood != nil {
		_ = s.flood.Close()
	}
}

// batch fails if a result has changed. The ranks exit at any call that fails.
func (s *steady) batch() error {
	var reduced testbed.Timing
	var ranks errgroup.Group
	ranks.Go(func() (err error) {
		reduced, err = s.ranks.Run(testbed.AllReduceLoop, s.launches/launchesPerCollective)
		return err
	})
	result, err := s.flood.answer(s.launches)
	if err == nil && result != s.untraced {
		err = fmt.Errorf("the steady job said %q, and untraced %q", result, s.untraced)
	}
	err = errors.Join(err, ranks.Wait())
	s.made += s.launches + reduced.Calls
	return err
}

func (s *steady) counted(p page) int64 {
	return p.sum("kernel_launches_total", s.flood.PID()) + p.sum("collective_calls_total", s.ranks.PID)
}

// feed makes calls until the watch has counted a total. It keeps only a little ahead of the watch, whose
// decoder would otherwise skip on a busy machine, and be soaked in nothing.
func (s *steady) feed(ctx context.Context, w *watch, total int64) error {
	const batchesAhead, lateness = 8, 5 * time.Second
	var counted, missed int64
	for advanced, heard := time.Now(), time.Now(); counted < total; {
		if err := ctx.Err(); err != nil {
			return err
		}
		if coming := s.made - missed; coming < min(total, counted+batchesAhead*s.launches) {
			if err := s.batch(); err != nil {
				return err
			}
			heard = time.Now()
		} else if time.Sleep(100 * time.Millisecond); time.Since(heard) > lateness {
			missed = s.made - counted // lost, or only late
		}
		p, err := w.scrape()
		if err != nil {
			return err
		}
		if now := s.counted(p); now > counted {
			counted, advanced, heard = now, time.Now(), time.Now()
			missed = min(missed, s.made-counted)
		} else if time.Since(advanced) > patience {
			return fmt.Errorf("the watch has stopped counting, at %d events of %d:\n%s", counted, s.made, w.log())
		}
	}
	return nil
}
