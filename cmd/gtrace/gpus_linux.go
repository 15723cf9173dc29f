package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/output"
	"github.com/gtrace/gtrace/probes"
)

func (a *app) gpus(request gpusRequest) error {
	ctx, _ := interrupts()
	counters := probes.OpenCounters(probes.Options{Sysfs: string(a.sysfs), CounterInterval: request.interval.Duration})
	defer counters.Close()
	stream := counterStream{app: a, gpusRequest: request}
	// The list waits for every driver, and one that is stuck must not hold up another's counters.
	if request.choice != "" && !request.choice.IsOne() && !counters.Empty() {
		return stream.run(ctx, counters)
	}
	hide := a.Show(func() string { return "Waiting for the GPUs' drivers" })
	gpus, problems := counters.GPUs(ctx)
	switch hide(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(gpus) == 0 && len(problems) > 0:
		return problems[0]
	case request.asJSON:
		return printGPUsAsJSON(gpus, problems)
	}
	switch stream.warn(problems); {
	case request.choice == "":
		return counter.WriteList(os.Stdout, gpus)
	case len(gpus) == 0:
		return errors.New("this machine has no GPU of NVIDIA, AMD or Intel, so there are no counters to read")
	}
	var err error
	if stream.choice, err = request.choice.Among(gpus); err != nil {
		return usageError{err}
	}
	return stream.run(ctx, counters)
}

func printGPUsAsJSON(gpus []counter.GPU, problems []counter.Problem) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]any{"gpus": append([]counter.GPU{}, gpus...), "notes": append([]counter.Problem{}, problems...)})
}

// A counterStream is one run of gtrace gpus --vgpu.
type counterStream struct {
	*app
	gpusRequest
	exports    *output.Set
	host       string
	warned     []string
	anySample  atomic.Bool
	printError error
}

func (s *counterStream) run(ctx context.Context, counters *probes.Counters) (err error) {
	if s.exports, err = output.Open(s.outputs); err != nil {
		return err
	}
	defer s.exports.Abort()
	s.host, _ = os.Hostname() // a host with no name is left without one
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.exports.Failed = stop
	if s.duration > 0 {
		// The reading that is due as the time runs out is the last.
		defer time.AfterFunc(time.Duration(s.duration)+min(s.interval.orSecond()/2, 250*time.Millisecond), stop).Stop()
	}
	if s.outputs != nil {
		s.Log.Info().Msgf("Reading counters every %s", s.interval.orSecond())
	}
	defer time.AfterFunc(2*s.interval.orSecond()+time.Second, func() {
		if !s.anySample.Load() {
			s.Log.Info().Msg("No counter yet; gtrace keeps trying until Ctrl-C or -d")
		}
	}).Stop()
	counters.Poll(ctx, func(r counter.Reading) {
		if s.take(r); s.printError != nil {
			stop()
		}
	})
	if !s.anySample.Load() {
		return fmt.Errorf("no counter could be read for --vgpu %s", string(s.choice))
	}
	files, err := s.exports.Commit()
	s.listFiles(nil, files)
	if errors.Is(s.printError, syscall.EPIPE) {
		return err
	}
	return cmp.Or(err, s.printError)
}

func (s *counterStream) take(r counter.Reading) {
	r.Samples = slices.DeleteFunc(r.Samples, func(sample counter.Sample) bool { return !s.choice.Has(sample.VGPU) })
	s.anySample.CompareAndSwap(false, len(r.Samples) > 0)
	s.warn(r.Problems)
	if s.outputs == nil {
		s.printError = cmp.Or(s.printError, counter.WriteText(os.Stdout, r))
		return
	}
	counter.Events(r, s.host, func(e *event.Event) { s.exports.Write(e) })
	s.exports.Flush()
}

// warn says each thing once: the list and the readings may have the same problem.
func (s *counterStream) warn(problems []counter.Problem) {
	const remembered = 256
	for _, problem := range problems {
		if message := problem.Error(); !slices.Contains(s.warned, message) && len(s.warned) < remembered {
			s.warned = append(s.warned, message)
			s.Log.Warn().Msg(message)
		}
	}
}
