package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// One line that leaves a GPU idle for idleShare of its time, and leastIdle, is a finding.
	idleShare   = 0.25
	leastIdle   = int64(200 * time.Millisecond)
	maxIdleRows = 256
)

// GPUTime is where the time of some GPUs went, from their first work to their last. It leaves out
// the times of which nothing is known.
type GPUTime struct {
	Duration      int64 `json:"duration_ns"`
	Idle          int64 `json:"idle_ns"`
	Computing     int64 `json:"compute_ns"`
	Communicating int64 `json:"communication_ns"`
	// Overlap is in both of those.
	Overlap int64 `json:"overlap_ns"`
}

func (t *GPUTime) add(u GPUTime) {
	*t = GPUTime{t.Duration + u.Duration, t.Idle + u.Idle, t.Computing + u.Computing, t.Communicating + u.Communicating, t.Overlap + u.Overlap}
}

// A RankGPUTime is one rank's.
type RankGPUTime struct {
	finding.Identity
	GPUTime
}

// An IdleLine sums the gaps that one line ended, or ran in.
type IdleLine struct {
	Cause string `json:"cause"`
	Frame string `json:"frame,omitempty"`
	// After had waited for the GPU to run dry.
	After    string  `json:"after_wait_at,omitempty"`
	Count    uint64  `json:"count"`
	Duration int64   `json:"duration_ns"`
	Share    float64 `json:"share"`
	// Words say the same as the first three.
	Words string `json:"-"`
}

func (r *rank) hasGPUTime() bool { return r.kernels.timed() && !r.severalGPUs }

func (r *rank) gpuTime() GPUTime {
	whole, computed, communicated := r.busy.until-r.firstBusy, r.of[computing].total, r.of[communicating].total
	unknown := r.runningOrUnseen.total - r.running.total
	return GPUTime{whole - unknown, whole - r.busy.total, computed, communicated, computed + communicated - r.running.total}
}

func (result *Result) addGPUTime(ranks []*rank) {
	var total GPUTime
	lines := map[gapKey]IdleLine{}
	for _, r := range ranks {
		if !r.hasGPUTime() {
			continue
		}
		total.add(r.gpuTime())
		result.GPUTimes = append(result.GPUTimes, RankGPUTime{r.identity(), r.gpuTime()})
		for key, t := range r.lines {
			lines[key] = IdleLine{Count: lines[key].Count + t.count, Duration: lines[key].Duration + t.nanoseconds}
		}
	}
	if total.Duration == 0 {
		return
	}
	result.GPUTime = &total
	for key, line := range lines {
		line.Cause, line.Frame, line.After, line.Words = key.cause, text.Valid(key.line), text.Valid(key.sync), key.String()
		line.Share = share(line.Duration, total.Duration)
		result.IdleLines = append(result.IdleLines, line)
	}
	slices.SortFunc(result.IdleLines, func(a, b IdleLine) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.Frame, b.Frame), cmp.Compare(a.After, b.After), cmp.Compare(a.Cause, b.Cause))
	})
	result.IdleLines = result.IdleLines[:min(len(result.IdleLines), maxIdleRows)]
}

// idleFindings leaves out the stragglers, whose findings say the same.
func idleFindings(ranks []*rank, stragglers []*suspect) (findings []finding.Finding) {
	type idler struct {
		*rank
		key gapKey
		*gapTotals
	}
	var all []idler
	for _, r := range ranks {
		key, t := r.worstGap("")
		if t == nil || !r.hasGPUTime() || t.nanoseconds < leastIdle || share(t.nanoseconds, r.gpuTime().Duration) < idleShare {
			continue
		}
		if !slices.ContainsFunc(stragglers, func(s *suspect) bool { return s.rank == r }) {
			all = append(all, idler{r, key, t})
		}
	}
	slices.SortStableFunc(all, func(a, b idler) int { return cmp.Compare(b.nanoseconds, a.nanoseconds) })
	for len(all) > 0 && len(findings) < maxStragglers {
		worst := all[0]
		whole := worst.gpuTime()
		f := finding.Finding{
			Kind: "idle", Cause: worst.key.cause, Stack: text.ValidFrames(worst.stack), Timing: event.Device.String(),
			Moments: worst.worst.of(worst.process),
			Evidence: []string{fmt.Sprintf("%s had %s there, %s in all; it was idle for %s of its time altogether", worst.identity(),
				text.Plural(worst.count, "gap"), text.Duration(worst.nanoseconds), text.Percent(share(whole.Idle, whole.Duration)))},
		}
		all = slices.DeleteFunc(all, func(other idler) bool {
			if other.key == worst.key {
				f.Add(other.identity())
			}
			return other.key == worst.key
		})
		subject := "the GPU of " + f.String() + " was idle for "
		if f.Len() > 1 {
			subject = "the GPUs of " + f.String() + " were idle for up to "
		}
		f.Message = subject + text.Percent(share(worst.nanoseconds, whole.Duration)) + " of the time while " + worst.key.String()
		findings = append(findings, f)
	}
	return findings
}
