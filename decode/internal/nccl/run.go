package nccl

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// hindsight lets later reports check a run's times, and improve the clock that places them.
	hindsight = 100 * time.Millisecond
	// reportDelay is how long after its end a run's last report may come.
	reportDelay = time.Second
	// longestRun is beyond any timeout that a job sets.
	longestRun = 24 * time.Hour
	// maxUnreported is NCCL's usual timeout.
	maxUnreported = 10 * time.Minute
)

// A run is one run of one of NCCL's kernels, as a plugin hears of it.
type run struct {
	plugin *Plugin
	// launch is nil for a graph's replay.
	launch *launch
	tasks  []*task
	// extent holds all its reports.
	extent extent
	// began is when it was first heard of, and reported when last. It had ended by endedBy, unless that is 0.
	began, reported, endedBy int64

	// lossy says that some of its records may be missing, and the next two that some are not its own.
	lossy, garbled, outOfStep bool
	final                     bool
}

// An extent is a stretch of the GPU's timer. The zero extent is empty.
type extent struct {
	start, stop uint64
	ok          bool
}

func (e *extent) add(start, stop uint64) {
	if e.ok {
		start, stop = min(start, e.start), max(stop, e.stop)
	}
	*e = extent{start, stop, true}
}

// A commKey tells a process's communicators apart. One whose hash is not known has its handle in that place.
type commKey struct {
	hash uint64
	rank event.Optional[int]
}

// comm returns the zero key if neither the plugin nor a launch says which communicator it is.
func (r *run) comm() commKey {
	switch {
	case len(r.tasks) > 0 && r.tasks[0].Comm.Hash.OK:
		return commKey{r.tasks[0].Comm.Hash.Value, r.tasks[0].Comm.Rank}
	case r.launch != nil:
		return commKey{r.launch.comm.Handle, r.launch.comm.Rank}
	}
	return commKey{}
}

// launched returns a time before its start. A replay's kernel waits until NCCL has told of it.
func (r *run) launched() int64 {
	if r.launch != nil {
		return r.launch.time
	}
	return r.began
}

func (r *run) counted() bool {
	return r.extent.ok && !slices.ContainsFunc(r.tasks, func(t *task) bool { return !t.counted() })
}

func (r *run) ended(by int64) {
	if by != 0 && (r.endedBy == 0 || by < r.endedBy) {
		r.endedBy = by
	}
}

func (r *run) isOver() bool {
	now := r.plugin.process.Now()
	switch {
	case len(r.tasks) > 0 && r.tasks[0].Untimed:
		return now-r.began > int64(hindsight)
	case r.counted():
		return now-r.reported > int64(hindsight)
	case r.endedBy != 0:
		return now-max(r.endedBy, r.reported) > int64(reportDelay)
	}
	return now-r.began > int64(maxUnreported)
}

// hasTimes reports whether the task's reports are all that there are. A transfer's cannot always be
// counted, and are taken to be once its kernel has ended.
func (t *task) hasTimes() bool {
	r := t.run
	return r.trusted() && (t.counted() || len(t.reports) > 0 && (t.IsTransfer || t.Channels == 0) && r.endedBy != 0 && !r.lossy)
}

// finish is called once a run is final.
func (r *run) finish() {
	r.plugin.checkStep(r)
	if r.launch == nil {
		r.replayed()
	} else if kernel := r.launch.kernel.Get(); kernel != nil && r.counted() && r.trusted() {
		r.plugin.process.Finished(kernel)
	}
}

// Final implements job.Parts.
func (r *run) Final(doneBy int64) bool {
	r.ended(doneBy)
	return r.final
}
