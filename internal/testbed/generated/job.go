// Package generated makes up the captures of a job on any number of machines, whose true times and
// faults are known. No library runs: it is a model of tensor plus data parallel training.
package generated

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"
)

// A Sync is when the hosts wait for their GPUs.
type Sync int

// The ways to wait.
const (
	// EachStep waits at a step's end.
	EachStep Sync = iota
	// MidStep also waits before the data parallel collective, so a rank that was blocked calls that late.
	MidStep
	// Ahead waits only for the work of 100 launches ago.
	Ahead
)

// The true times of a healthy job. Each varies by a twentieth.
const (
	KernelTime   = time.Millisecond
	TransferTime = 200 * time.Microsecond
	callTime     = 20 * time.Microsecond
	// Bytes is the size of every collective.
	Bytes = 4 << 20
)

// A Job has the defaults that its fields name.
type Job struct {
	// Ranks is 4, PerHost all of them, and Tensor, the size of a tensor parallel group, 2.
	Ranks, PerHost, Tensor int
	// Each of 40 Steps has 4 Layers of a kernel and a collective, and then a data parallel collective.
	Steps, Layers int
	Sync          Sync
	// Device adds CUPTI's records.
	Device bool
	Seed   uint64
	// FirstSeq is the number of each communicator's first collective.
	FirstSeq int

	// Pause delays a rank's host before each step, and Slow is added to its first kernel.
	Pause, Slow map[int]time.Duration
	// SlowLink is added to the data parallel collectives of a rank's communicator.
	SlowLink map[int]time.Duration
	// Clocks is by host.
	Clocks map[int]Clock
}

// A Clock is how far a host's is ahead at the start, and how fast it gains.
type Clock struct {
	Ahead time.Duration
	PPM   float64
}

type rank struct {
	*recorder
	index int
	// host and gpu are the true times at which each is next free.
	host, gpu int64
	// stepEnds has the GPU's time at the end of each step.
	stepEnds []int64
}

type model struct {
	Job
	random *rand.Rand
	ranks  []*rank
}

// Write puts a capture for each host into a folder, as node0.gtrace and so on.
func (j Job) Write(folder string) error {
	j.Ranks, j.Tensor, j.Steps, j.Layers = cmp.Or(j.Ranks, 4), cmp.Or(j.Tensor, 2), cmp.Or(j.Steps, 40), cmp.Or(j.Layers, 4)
	j.PerHost = cmp.Or(j.PerHost, j.Ranks)
	m := model{Job: j, random: rand.New(rand.NewPCG(j.Seed, 0))}
	var hosts []*host
	for i := range j.Ranks {
		if i%j.PerHost == 0 {
			h, err := newHost(folder, len(hosts), j.Clocks[len(hosts)])
			if err != nil {
				return err
			}
			hosts = append(hosts, h)
		}
		m.ranks = append(m.ranks, &rank{recorder: hosts[i/j.PerHost].add(i, j.Ranks, j.Device), index: i, host: bootedFor})
	}
	for step := range j.Steps {
		m.step(step)
		for i, h := range hosts {
			until := m.ranks[i*j.PerHost].host
			for _, r := range m.ranks[i*j.PerHost : min((i+1)*j.PerHost, j.Ranks)] {
				until = min(until, r.host)
			}
			h.flush(h.boot(until))
		}
	}
	var errs []error
	for _, r := range m.ranks {
		m.wait(r, r.gpu, 0)
	}
	for _, h := range hosts {
		errs = append(errs, h.close())
	}
	return errors.Join(errs...)
}

func (m *model) about(d time.Duration) int64 {
	return int64(float64(d) * (0.975 + 0.05*m.random.Float64()))
}

func (m *model) step(step int) {
	for layer := range m.Layers {
		for _, r := range m.ranks {
			duration := m.about(KernelTime)
			if layer == 0 {
				r.host, duration = r.host+int64(m.Pause[r.index]), duration+int64(m.Slow[r.index])
			}
			r.host += m.about(callTime)
			start := max(r.gpu, r.host+int64(callTime))
			r.gpu = start + duration
			r.kernel(r.host, start, r.gpu)
		}
		for first := 0; first < m.Ranks; first += m.Tensor {
			m.allReduce(communicator{"tp", first, 1, m.Tensor}, step*m.Layers+layer)
		}
	}
	for _, r := range m.ranks {
		if m.Sync == MidStep {
			m.wait(r, r.gpu, 0)
		}
	}
	for first := range m.Tensor {
		m.allReduce(communicator{"dp", first, m.Tensor, m.Ranks / m.Tensor}, step)
	}
	for _, r := range m.ranks {
		m.endStep(r, step)
	}
}

func (m *model) endStep(r *rank, step int) {
	if m.Sync != Ahead {
		m.wait(r, r.gpu, 0)
		return
	}
	r.host += m.about(callTime)
	r.stepEnds = append(r.stepEnds, r.gpu)
	r.recordEvent(r.host, uint64(step+1))
	if old := step - (100+2*m.Layers)/(2*m.Layers+1); old >= 0 {
		m.wait(r, r.stepEnds[old], uint64(old+1))
	}
}

// An event of 0 stands for the stream.
func (m *model) wait(r *rank, until int64, event uint64) {
	began := r.host + m.about(callTime)
	r.host = max(began, until) + m.about(callTime)
	r.sync(began, r.host, event)
}

type communicator struct {
	name                string
	first, stride, size int
}

func (m *model) allReduce(c communicator, seq int) {
	var lastArrival, slowdown int64
	for place := range c.size {
		r := m.ranks[c.first+place*c.stride]
		r.host += m.about(callTime)
		r.gpu = max(r.gpu, r.host+int64(callTime))
		if lastArrival = max(lastArrival, r.gpu); c.name == "dp" {
			slowdown += int64(m.SlowLink[r.index])
		}
	}
	end := lastArrival + m.about(TransferTime) + slowdown
	for place := range c.size {
		r := m.ranks[c.first+place*c.stride]
		start := r.gpu
		r.gpu = end + m.about(callTime)/10
		r.collective(r.host, start, r.gpu, c, place, m.FirstSeq+seq)
	}
}
