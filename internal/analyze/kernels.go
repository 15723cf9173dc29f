package analyze

import (
	"cmp"
	"slices"
)

const maxKernelNames = 512

// kernelTimes sums a rank's work other than collectives.
type kernelTimes struct {
	onDevice, unsure uint64
	byName           map[string]*kernelTotal
}

type kernelTotal struct {
	calls, nanoseconds int64
	stack              []string
}

func (k *kernelTimes) add(work *timedWork) {
	k.onDevice++
	t := k.byName[work.name]
	if t == nil {
		if len(k.byName) == maxKernelNames {
			return
		}
		if k.byName == nil {
			k.byName = map[string]*kernelTotal{}
		}
		t = &kernelTotal{stack: work.stack}
		k.byName[work.name] = t
	}
	t.calls++
	t.nanoseconds += work.end - work.start
}

// timed allows for the work that was in flight as the trace began.
func (k *kernelTimes) timed() bool { return k.onDevice > 9*k.unsure }

// A slowKernel takes longer on one rank than on the middle one of its peers.
type slowKernel struct {
	name                string
	mean, usual, excess int64
	stack               []string
}

// usualKernel returns a kernel's mean time on the middle rank, the slowest aside. It is 0 if only one runs it.
func (c *comm) usualKernel(name string) int64 {
	if usual, known := c.usualKernels[name]; known {
		return usual
	}
	var means []int64
	for _, m := range c.members {
		if t := m.rank.kernels.byName[name]; t != nil {
			means = append(means, t.nanoseconds/t.calls)
		}
	}
	slices.Sort(means)
	if c.usualKernels == nil {
		c.usualKernels = map[string]int64{}
	}
	c.usualKernels[name] = median(means[:len(means)-1])
	return c.usualKernels[name]
}

// slowestKernel returns the kernel that has cost a rank most, and what all of them have.
func (m *member) slowestKernel() (slowest slowKernel, excess int64) {
	for name, own := range m.rank.kernels.byName {
		k := slowKernel{name: name, mean: own.nanoseconds / own.calls, usual: m.comm.usualKernel(name), stack: own.stack}
		k.excess = own.nanoseconds - k.usual*own.calls
		if excess += k.excess; cmp.Or(cmp.Compare(k.excess, slowest.excess), cmp.Compare(k.name, slowest.name)) > 0 {
			slowest = k
		}
	}
	return slowest, excess
}
