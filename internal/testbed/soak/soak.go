//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience bounds each wait. It is far above what any takes.
const patience = time.Minute

type options struct {
	gtrace, dir string
	seed        uint64
	events      int64
	rounds      int
}

// A soak goes in rounds. Each ends with only the steady jobs alive, so that the watch is always
// measured in the same state.
type soak struct {
	options
	steady  *steady
	watch   *watch
	lanes   []lane
	objects objects
	// timeToAttach is how long the latest gtrace took.
	timeToAttach time.Duration
	tally        tally
}

func run(o options, out io.Writer) (err error) {
	began := time.Now()
	s := &soak{options: o}
	// The untraced results come before any gtrace runs.
	if s.lanes, err = prepareLanes(o); err != nil {
		return err
	}
	if s.steady, err = startSteady(o.events / int64(o.rounds)); err != nil {
		return err
	}
	defer s.steady.close()
	attaching := time.Now()
	if s.watch, err = startWatch(o.gtrace, filepath.Join(o.dir, "kept")); err != nil {
		return err
	}
	defer s.watch.Kill()
	s.timeToAttach = time.Since(attaching)
	s.watch.forgetHeap()

	fmt.Fprintf(out, "%5s %7s %10s %s\n", "round", "seconds", "events", sampleHeading)
	var samples []sample
	for round := 1; round <= o.rounds; round++ {
		if err := s.round(round); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		at, err := s.rest(samples)
		if err != nil {
			return fmt.Errorf("after round %d: %w", round, err)
		}
		samples = append(samples, at)
		fmt.Fprintf(out, "%5d %7.0f %10d %s\n", round, time.Since(began).Seconds(), at.events, at)
	}
	err = errors.Join(judge(samples), s.finish())
	fmt.Fprintf(out, "\n%s%s in all\n", &s.tally, time.Since(began).Round(time.Second))
	return err
}

// random gives each activity of each round a sequence of its own, whatever the others do.
func (s *soak) random(round, activity int) *rand.Rand {
	return rand.New(rand.NewPCG(s.seed, uint64(round)<<8|uint64(activity)))
}

func (s *soak) round(round int) error {
	group, ctx := errgroup.WithContext(context.Background())
	// The first round has one of each sort, so that all that the watch starts on demand is in its first sample.
	repeat := func(activity, sorts int, eventsEach int64, do func(random *rand.Rand, sort int, first bool) error) {
		group.Go(func() (err error) {
			random := s.random(round, activity)
			for sort := 0; round == 1 && sort < sorts && err == nil; sort++ {
				err = do(random, sort, true)
			}
			for left := s.events / int64(s.rounds); round > 1 && left > 0 && err == nil && ctx.Err() == nil; left -= eventsEach {
				err = do(random, random.IntN(sorts), false)
			}
			return err
		})
	}
	group.Go(func() error {
		return s.steady.feed(ctx, s.watch, (s.events*int64(round)+int64(s.rounds)-1)/int64(s.rounds))
	})
	group.Go(func() error {
		pause(s.random(round, 0), 500*time.Millisecond)
		return s.watch.dump()
	})
	repeat(1, len(kills), eventsPerKill, func(random *rand.Rand, sort int, _ bool) error { return s.kill(random, kills[sort]) })
	for i, lane := range s.lanes {
		repeat(2+i, len(lane.kinds), lane.eventsEach, func(random *rand.Rand, sort int, first bool) error {
			return s.runJob(random, lane.kinds[sort], !first && random.IntN(3) == 0)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.openAll(s.watch.Dir)
}

// rest measures the watch once it has let go of the round's jobs.
func (s *soak) rest(earlier []sample) (at sample, err error) {
	const quietPolls = 10
	var last sample
	quiet := 0
	err = await("the watch to let go of the jobs that have ended", func() (bool, error) {
		if at, err = s.watch.sample(s.steady); err != nil {
			return false, err
		}
		if quiet++; at.probed != steadyProcesses || at.held != last.held {
			quiet = 0
		}
		last = at
		// A busy kernel may take its time to close a probe.
		return quiet >= quietPolls && (len(earlier) == 0 || at.held.within(earlier[0].held)), nil
	})
	if err != nil && len(earlier) > 0 {
		err = fmt.Errorf("%w: it probes %d processes and holds %+v, and after round 1 it held %+v", err, at.probed, at.held, earlier[0].held)
	}
	s.watch.forgetHeap()
	return at, err
}

func (s *soak) finish() error {
	counted, err := s.watch.scrape()
	if err != nil {
		return err
	}
	lost, skipped := counted.sum("lost_records_total"), counted.sum("skipped_records_total")
	s.tally.add("records that the watch took in", counted.sum("records_total"))
	s.tally.add("records that it lost", lost)
	s.tally.add("records that it had no time to decode", skipped)
	s.tally.add("times that it failed to attach", counted.sum("attach_failures_total"))
	s.tally.add("events of the steady jobs, by their own count", s.steady.made)
	s.tally.add("events of the steady jobs, by the watch's", s.steady.counted(counted))
	if seen := s.steady.counted(counted); seen > s.steady.made || seen < s.steady.made && lost+skipped == 0 {
		err = fmt.Errorf("the watch counted %d events of %d", seen, s.steady.made)
	}
	if s.steady.flood.checkCode() == nil {
		return errors.New("the soak cannot see breakpoints")
	}
	s.objects.note(s.watch.Process.Pid)
	err = errors.Join(err, s.watch.Stop(), s.objects.awaitGone(), s.steady.flood.checkCode(), s.steady.batch())
	s.tally.add("BPF programs and maps that had to be gone", s.objects.count())
	return err
}

func pause(random *rand.Rand, upTo time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(upTo))))
}

func await(what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s", patience, what)
		}
	}
}

// A tally counts what has happened. It is safe for concurrent use.
type tally struct {
	mutex  sync.Mutex
	counts map[string]int64
}

func (t *tally) add(what string, n int64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.counts == nil {
		t.counts = map[string]int64{}
	}
	t.counts[what] += n
}

func (t *tally) String() (lines string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		lines += fmt.Sprintf("%10d  %s\n", t.counts[what], what)
	}
	return lines
}
