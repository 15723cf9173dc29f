package budget

import (
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

const limit = 0.01

// A job pays each group's share for as long as the group's probes are in.
type job struct {
	*Budget
	now             time.Duration
	costs           Costs
	changes, trials int
}

func newJob(slowness int) *job { return &job{Budget: New(limit, time.Hour, slowness), now: time.Hour} }

// run returns the share of the time that the probes took.
func (j *job) run(length time.Duration, load shares) float64 {
	before := reading{j.now, j.costs}
	for j.now-before.at < length {
		step, shed, onTrial := Interval, j.Shed, j.OnTrial != 0
		if onTrial {
			step = TrialInterval
		}
		for g := range record.GroupCount {
			if !j.Out().Has(g) {
				j.costs[g] += time.Duration(load[g] * float64(step))
			}
		}
		j.now += step
		if j.Update(j.now, j.costs, true); j.Shed != shed {
			j.changes++
		}
		if !onTrial && j.OnTrial != 0 {
			j.trials++
		}
	}
	return reading{j.now, j.costs}.since(before).without(0)
}

func TestWhatIsShed(t *testing.T) {
	const kept, waits, order, work = record.Kept, record.Waits, record.StreamOrder, record.Work
	for name, c := range map[string]struct {
		load shares
		shed []string
	}{
		"within the limit":   {shares{kept: 0.002, waits: 0.001, work: 0.006}, nil},
		"launches":           {shares{kept: 0.001, waits: 0.002, work: 0.5, record.Ranges: 0.001}, []string{"kernels", "products"}},
		"a spinning poll":    {shares{kept: 0.001, work: 0.003, record.Polls: 0.6}, []string{"polls"}},
		"the hotter of two":  {shares{work: 0.005, record.Ranges: 0.007}, []string{"ranges"}},
		"waits before work":  {shares{waits: 0.008, work: 0.004}, []string{"kernels", "products"}},
		"waits last":         {shares{kept: 0.001, waits: 0.05, work: 0.5}, []string{"waits", "stream order", "kernels", "products"}},
		"collectives beyond": {shares{kept: 0.04, waits: 0.01, order: 0.08, work: 0.02}, []string{"stream order", "kernels", "products"}},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(1)
			j.run(20*time.Second, c.load)
			j.changes = 0
			share := j.run(10*time.Minute, c.load)
			if !slices.Equal(j.Shed.Names(), c.shed) || j.changes > 0 {
				t.Errorf("%q are shed, after %d more changes", j.Shed.Names(), j.changes)
			}
			if beyond := c.load[kept] > limit; beyond != (j.KeptShare > 0) || !beyond && share > limit {
				t.Errorf("the probes took %.4f, and those that stay %.4f", share, j.KeptShare)
			}
			if j.run(2*time.Minute, shares{kept: 0.001, work: 0.001}); j.Shed != 0 {
				t.Errorf("%q are shed from a calm job", j.Shed.Names())
			}
		})
	}
}

func TestJobNearTheLimitDoesNotFlap(t *testing.T) {
	j := newJob(1)
	for range 100 {
		j.run(5*time.Second, shares{record.Work: 1.5 * limit})
		j.run(5*time.Second, shares{record.Work: 0.8 * limit})
	}
	if j.changes != 1 {
		t.Errorf("%d changes", j.changes)
	}
}

func TestBurstsThatFitOnAverageAreNotShed(t *testing.T) {
	j := newJob(1)
	for range 100 {
		j.run(200*time.Millisecond, shares{record.Work: 8 * limit})
		j.run(1800*time.Millisecond, shares{})
	}
	if j.changes != 0 {
		t.Errorf("%d changes", j.changes)
	}
}

func TestBurstsWithQuietBetweenStayWithinTheLimit(t *testing.T) {
	j := newJob(1)
	before := reading{at: j.now}
	for range 200 {
		j.run(time.Second, shares{record.Work: 0.5})
		j.run(4*time.Second, shares{})
	}
	if share := (reading{j.now, j.costs}).since(before).without(0); share > limit || j.changes > 2*int(1000*time.Second/longestPause)+10 {
		t.Errorf("the probes took %.4f, in %d changes", share, j.changes)
	}
}

func TestTrialsAreRarerWhereDetachingIsSlow(t *testing.T) {
	quick, slow := newJob(1), newJob(16)
	quick.run(time.Hour, shares{record.Work: 0.5})
	slow.run(time.Hour, shares{record.Work: 0.5})
	if slow.trials == 0 || 8*slow.trials > quick.trials {
		t.Errorf("%d trials, and %d where detaching is quick", slow.trials, quick.trials)
	}
}

func TestTrialEndsWhileCollectivesAloneAreFarBeyondTheLimit(t *testing.T) {
	j := newJob(1)
	for j.trials == 0 {
		j.run(TrialInterval, shares{record.Work: 0.5})
	}
	// Each reading is then beyond the burst.
	if j.run(2*trialLength, shares{record.Kept: 8, record.Work: 8}); j.OnTrial != 0 || !j.Shed.Has(record.Work) {
		t.Errorf("%q are shed, and %q on trial", j.Shed.Names(), j.OnTrial.Names())
	}
}
