//go:build linux

// Package nvidia reads NVIDIA's counters from nvidia-smi, since a static binary cannot load NVML.
package nvidia

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/child"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

const (
	// patience is the silence after which nvidia-smi counts as stuck. Without persistence mode it
	// first has to start every GPU.
	patience = 25 * time.Second
	// firstWait is how long the first Read waits for values, and closeWait how long Close waits for
	// processes that have been killed.
	firstWait = 2 * time.Second
	closeWait = 250 * time.Millisecond
)

// A reader hands on what its feeds have put on the board.
type reader struct {
	source.Machine
	smi   smi
	board *board

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// answered has a channel for each feed that lists GPUs, closed at its first answer or failure.
	answered []<-chan struct{}
	// listed is that of the whole GPUs, which the other feeds wait for.
	listed  <-chan struct{}
	reading bool
}

// Open is a source.Opener.
func Open(machine source.Machine) source.Source {
	gpus := slices.DeleteFunc(slices.Clone(machine.GPUs), func(gpu counter.GPU) bool { return gpu.Vendor != counter.NVIDIA })
	if len(gpus) == 0 {
		return nil
	}
	// As root, nvidia-smi would load the driver, which would then take GPUs that were set aside.
	if !slices.ContainsFunc(gpus, func(gpu counter.GPU) bool { return gpu.Driver == "nvidia" }) {
		return unusable{otherDriver(cmp.Or(gpus[0].Driver, "not loaded"))}
	}
	path, found := child.Find("nvidia-smi")
	if !found {
		return unusable{missing}
	}
	r := &reader{Machine: machine, board: newBoard()}
	r.smi = smi{path, r.board, patience}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r
}

// start starts the feeds that list GPUs, unless they run.
func (r *reader) start() {
	if r.answered != nil {
		return
	}
	// A loop sleeps for its period after each query, so at the full interval some readings would be empty.
	period := min(max(r.Interval*3/4, 100*time.Millisecond), time.Second)
	r.listed = r.keep(gpuFeed, 0, newGPULoop(r.smi, period).run)
	r.answered = append(r.answered, r.listed, r.poll(migFeed, max(r.Interval, 5*time.Second), r.askMIG))
	if _, err := os.Stat(filepath.Join(r.Sysfs, "module/nvidia_vgpu_vfio")); err == nil {
		r.answered = append(r.answered, r.poll(vgpuFeed, max(r.Interval*3/4, 750*time.Millisecond), r.askVGPUs))
	}
}

// works reports whether nvidia-smi has ever listed a GPU. If not, other queries would only fail the same way.
func (r *reader) works() bool {
	select {
	case <-r.listed:
		return len(r.board.inventory()) > 0
	case <-r.ctx.Done():
		return false
	}
}

// poll keeps a feed that has to start nvidia-smi for each reading.
func (r *reader) poll(name feed, period time.Duration, ask func(context.Context) (reading, error)) <-chan struct{} {
	return r.keep(name, period, func(ctx context.Context, _ func()) error {
		reading, err := ask(ctx)
		r.board.post(name, reading)
		return err
	})
}

// keep runs a feed until Close: again after a period if it succeeds, and ever later if it fails.
func (r *reader) keep(name feed, period time.Duration, run func(ctx context.Context, answered func()) error) <-chan struct{} {
	first := make(chan struct{})
	answered := sync.OnceFunc(func() { close(first) })
	r.running.Go(func() {
		var backoff time.Duration
		for {
			var err error
			wanted, began := name == gpuFeed || r.works(), time.Now()
			if wanted {
				err = run(r.ctx, answered)
			}
			if r.ctx.Err() != nil {
				return
			}
			took := time.Since(began)
			// A query holds the driver's locks, so it gets at most a tenth of the time.
			rest := max(period, 9*took)
			if err != nil {
				r.board.fail(name, err)
				if took > 2*patience {
					backoff = 0
				}
				backoff = min(max(2*backoff, time.Second), 5*time.Minute)
				rest = max(period, backoff)
			}
			answered()
			select {
			case <-time.After(rest):
			case <-r.ctx.Done():
				return
			}
		}
	})
	return first
}

// await reports whether every feed that lists GPUs has answered in time.
func (r *reader) await(limit time.Duration) bool {
	timeout := time.After(limit)
	for _, answered := range r.answered {
		select {
		case <-answered:
		case <-timeout:
			return false
		}
	}
	return true
}

// GPUs waits for nvidia-smi only if it is the first call.
func (r *reader) GPUs() ([]counter.GPU, error) {
	var late error
	if r.answered == nil {
		if r.start(); !r.await(r.smi.patience) {
			late = stuck(r.smi.patience)
		}
	}
	return r.board.inventory(), errors.Join(late, r.board.takeProblems())
}

func (r *reader) Read() ([]counter.Sample, error) {
	if !r.reading {
		r.reading = true
		r.start()
		r.startProcesses()
		if !r.await(firstWait) {
			r.board.post(gpuFeed, reading{problems: []error{slow}})
		}
	}
	samples := r.board.takeSamples()
	if slices.ContainsFunc(samples, func(s counter.Sample) bool { return strings.HasPrefix(s.VGPU, "mig") }) {
		r.board.post(migFeed, reading{problems: []error{migNotBusy}})
	}
	if r.PIDs != nil {
		pids := r.PIDs()
		samples = slices.DeleteFunc(samples, func(s counter.Sample) bool { return s.PID != 0 && !slices.Contains(pids, s.PID) })
	}
	return samples, r.board.takeProblems()
}

func (r *reader) Close() {
	r.stop()
	done := make(chan struct{})
	go func() {
		r.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(closeWait):
	}
}

// unusable is a Source that only says why.
type unusable struct{ why error }

func (u unusable) GPUs() ([]counter.GPU, error)    { return nil, u.why }
func (u unusable) Read() ([]counter.Sample, error) { return nil, u.why }
func (u unusable) Close()                          {}
