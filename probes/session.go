//go:build linux

package probes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/agentload"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/counters"
	"github.com/gtrace/gtrace/probes/internal/privilege"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/python"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/rocm"
	"github.com/gtrace/gtrace/probes/internal/tracker"
)

// defaultBufferSize holds about half a second of a thread that does nothing but launch kernels.
const defaultBufferSize = 64 << 20

// Options say what to trace.
type Options struct {
	// PIDs are traced with their descendants, present and future. A thread's id stands for its
	// process. To trace a command from its start, give the caller's own pid and start it afterwards.
	PIDs []int
	// All traces every process that loads a GPU library, in place of PIDs.
	All bool
	// BufferSize is the size in bytes of the ring between the probes and the recorder. It is rounded
	// up to a power of two, and 0 stands for 64 MiB.
	BufferSize int
	// Sysfs is where the host's /sys is mounted, if not there.
	Sysfs string
	// NoStacks leaves out all stacks, and Python's collections and waits for data with them.
	NoStacks bool
	// Inject loads the agent, with ptrace, into each process that uses an NVIDIA GPU and has none
	// running. One thread of the process is stopped for a moment, and the agent stays loaded.
	Inject bool
	// MaxOverhead is the share of each process's time that its probes may take, such as 0.01, or 0 for no
	// limit. Beyond it, the costliest groups of probes are taken out for a while. Those of collectives stay.
	MaxOverhead float64
	// CounterInterval is the time between readings of the GPUs' own counters, and 0 stands for a second.
	// NoCounters leaves them out.
	CounterInterval time.Duration
	NoCounters      bool
	// Warn, if set, is told at once why the agent could not be loaded into a process, why counters are missing,
	// and that collectives alone cost more than MaxOverhead. The capture has the same as a note.
	// It may be called from any goroutine, until Record returns.
	Warn func(message string)
}

func (o Options) sysfs() string { return cmp.Or(o.Sysfs, "/sys") }

// A Session is a set of live probes.
type Session struct {
	options   Options
	programs  *bpf.Programs
	recorder  *recorder.Recorder
	observers tracker.Observers
	tracker   *tracker.Tracker
	closing   sync.WaitGroup
}

// Attach returns once every probe is live and every agent is awake. The caller must call Record at
// once, and then Close.
//
// It fails if none of the PIDs or their descendants has a GPU library loaded, unless the caller
// is one of them.
func Attach(options Options) (*Session, error) {
	if options.All == (len(options.PIDs) > 0) {
		return nil, errors.New("give either PIDs or All")
	}
	if !(options.MaxOverhead >= 0) {
		return nil, errors.New("give a MaxOverhead of 0 or more")
	}
	roots, err := findRoots(options.PIDs)
	if err != nil {
		return nil, err
	}
	programs, err := loadPrograms(ringSize(cmp.Or(options.BufferSize, defaultBufferSize)))
	if err != nil {
		return nil, err
	}
	s := &Session{options: options, programs: programs, recorder: recorder.New(programs)}
	s.observers.AMD = rocm.NewObserver(programs, s.recorder, options.sysfs())
	if !options.NoStacks {
		s.observers.Python = python.NewObserver(programs, s.recorder)
	}
	if options.Inject {
		s.observers.Loader = agentload.New(s.recorder, options.Warn)
	}
	if err := s.start(roots, tracker.Limit{Overhead: options.MaxOverhead, Warn: options.Warn}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func findRoots(ids []int) ([]int, error) {
	if err := proc.CheckMount(); err != nil {
		return nil, err
	}
	return proc.Leaders(ids)
}

func ringSize(bytes int) int {
	const largest = 1 << 31
	return 1 << bits.Len(uint(min(max(bytes, os.Getpagesize()), largest)-1))
}

func loadPrograms(ringSize int) (*bpf.Programs, error) {
	programs, err := bpf.Load(ringSize)
	if errors.Is(err, unix.EPERM) { // the verifier says EACCES
		return nil, errors.New("the kernel does not let gtrace load its probes; " +
			privilege.Cure(append([]privilege.Capability{privilege.BPF, privilege.Perfmon}, privilege.Reading...)...))
	}
	return programs, err
}

func (s *Session) start(roots []int, limit tracker.Limit) (err error) {
	// Without a measured cost, the summary gives no estimate and all else works.
	calibration, _ := s.programs.Calibrate()
	s.closing.Go(calibration.Close)
	if err := s.programs.WatchExec(); err != nil {
		return err
	}
	if s.tracker, err = tracker.Start(s.programs, s.recorder, s.observers, limit, roots); err != nil {
		return err
	}
	if len(roots) == 0 && s.tracker.Refused() && len(privilege.Missing(privilege.Reading...)) > 0 {
		return errors.New("not every process can be read; " + privilege.Cure(privilege.Reading...))
	}
	if len(roots) > 0 && s.tracker.Traced() == 0 && !slices.Contains(roots, os.Getpid()) {
		return noLibraryError(roots)
	}
	s.tracker.AwaitAgents()
	return s.programs.SetPhase(bpf.Recording)
}

func noLibraryError(roots []int) error {
	which := "pid " + strings.Trim(fmt.Sprint(roots), "[]")
	if len(roots) > 1 {
		which = "pids " + strings.ReplaceAll(which[len("pid "):], " ", ", ")
	}
	return fmt.Errorf("no GPU library is loaded in %s or any descendant: gtrace check lists the processes "+
		"that have one, and --all waits for a job that is still starting", which)
}

// Record writes a capture to out, until ctx is done or the last traced process has ended. It may
// be called once. While out blocks, the ring fills and records are lost.
func (s *Session) Record(ctx context.Context, out io.Writer) error {
	defer context.AfterFunc(ctx, func() {
		// The tracker may be held up by a slow file. A failure here shows again below.
		_ = s.programs.SetPhase(bpf.Finishing)
		s.recorder.Post(record.Stop, 0, nil, nil)
		s.tracker.Interrupt()
	})()
	stopCounters := s.recordCounters(ctx)
	var trackError error
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		trackError = errors.Join(s.tracker.Run(), s.programs.SetPhase(bpf.Finishing))
		stopCounters()
		s.tracker.Detach()
	}()
	err := s.recorder.Run(out, stopped)
	s.tracker.Interrupt()
	<-stopped
	return errors.Join(err, trackError)
}

// recordCounters returns a function after which no more of them are posted.
func (s *Session) recordCounters(ctx context.Context) (stop func()) {
	if s.options.NoCounters {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	recording := counters.Recording{Out: s.recorder, Sysfs: s.options.sysfs(), Interval: s.options.counterInterval(), Warn: s.options.Warn}
	s.closing.Go(func() { recording.Run(ctx, func() { close(stopped) }) })
	return func() { cancel(); <-stopped }
}

// Status is how far a Session has got.
type Status struct {
	// Processes counts those that have probes now, and Failures the times that one could not be
	// given all of them. The capture has a note for each.
	Processes, Failures int
	// Records have been kept, and Lost did not fit in the ring.
	Records, Lost uint64
	// Shed names, in order, the groups of probes that MaxOverhead keeps out of some process now.
	Shed []string
	// Overhead estimates the largest share of any process's last two seconds that its probes took. It is not
	// known at first, nor if the cost of a hit could not be measured.
	Overhead      float64
	OverheadKnown bool
}

// Status may be called at any time before Close, from any goroutine.
func (s *Session) Status() Status {
	overhead, known := s.tracker.Overhead()
	return Status{
		Processes: s.tracker.Traced(), Failures: s.tracker.Failures(), Records: s.recorder.Records(), Lost: s.recorder.Lost(),
		Shed: s.tracker.Shed().Names(), Overhead: overhead, OverheadKnown: known,
	}
}

// Close waits until every probe is out. Record has begun that, so a caller that has other work can
// do it first: without uprobe_multi, the kernel takes about a tenth of a second for each probe.
func (s *Session) Close() {
	if s.tracker != nil {
		s.tracker.Detach()
		s.tracker.Close()
	}
	s.observers.AMD.Close()
	if s.observers.Python != nil {
		s.observers.Python.Close()
	}
	s.recorder.Close()
	s.closing.Wait()
	s.programs.Close()
}
