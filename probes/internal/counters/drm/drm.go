//go:build linux

// Package drm reads each process's use of engines and memory from the fdinfo of its open GPUs.
package drm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

const (
	// searchInterval spaces out the search of every descriptor, which costs more than the reading.
	searchInterval = 2 * time.Second
	// maxDescriptors is for one process. ROCm opens one for each GPU, and a browser some tens.
	maxDescriptors = 256
)

var drivers = []string{"i915", "xe", "amdgpu"}

// memories name the sums of regions.
var memories = []struct {
	name    string
	regions []string
}{
	{counter.MemoryUsed, []string{"vram", "local"}},
	{"system_memory_used", []string{"system", "gtt", "cpu"}},
}

type clients struct {
	machine     source.Machine
	gpus        []string
	descriptors []descriptor
	searchedAt  time.Time
	// last holds the clients as they were at readAt.
	last   map[clientID]*client
	readAt time.Time
}

type descriptor struct {
	pid  int
	name string
}

// Open is the source.Opener.
func Open(m source.Machine) source.Source {
	c := &clients{machine: m}
	for _, gpu := range m.GPUs {
		if slices.Contains(drivers, gpu.Driver) {
			c.gpus = append(c.gpus, gpu.Address)
		}
	}
	if c.gpus == nil {
		return nil
	}
	return c
}

func (c *clients) GPUs() ([]counter.GPU, error) { return nil, nil }
func (c *clients) Close()                       {}

func (c *clients) Read() (_ []counter.Sample, err error) {
	if time.Since(c.searchedAt) >= searchInterval {
		c.searchedAt, err = time.Now(), c.search()
	}
	now, seen, sums := time.Now(), map[clientID]*client{}, sums{}
	for _, d := range c.descriptors {
		fdinfo, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%s", d.pid, d.name)) // it may have been closed
		// A client that several processes share counts for the first.
		if one := parse(string(fdinfo)); one != nil && seen[one.clientID] == nil && c.knows(one.gpu) {
			seen[one.clientID] = one
			sums.addClient(d.pid, one, c.last[one.clientID], now.Sub(c.readAt))
		}
	}
	c.last, c.readAt = seen, now
	return sums.samples(), err
}

// knows takes a virtual function that the host itself uses, too.
func (c *clients) knows(address string) bool {
	return slices.Contains(c.gpus, address) || !strings.Contains(address, "/") && slices.Contains(c.gpus, source.Link(c.machine.Device(address), "physfn"))
}

func (c *clients) search() (err error) {
	c.descriptors = nil
	for _, pid := range c.machine.Processes("/proc") {
		folder := fmt.Sprintf("/proc/%d/fd/", pid)
		entries, failure := os.ReadDir(folder)
		if errors.Is(failure, fs.ErrPermission) && os.Geteuid() != 0 {
			err = &counter.Problem{Code: "drm_counters_need_root", Message: "the counters of other users' processes need root", Cure: "run gtrace with sudo"}
		}
		found := 0
		for _, entry := range entries {
			// To stat the file could block on a network's file system.
			if target, _ := os.Readlink(folder + entry.Name()); strings.Contains(target, "/dev/dri/") && found < maxDescriptors {
				c.descriptors, found = append(c.descriptors, descriptor{pid, entry.Name()}), found+1
			}
		}
	}
	return err
}

// sums holds the values of samples, which are the keys, over the clients of each process.
type sums map[counter.Sample]float64

func (s sums) addClient(pid int, now, before *client, over time.Duration) {
	for _, m := range memories {
		if bytes, known := now.memory(m.regions); known {
			s[counter.Sample{Name: m.name, Unit: counter.Bytes, GPU: now.gpu, PID: pid}] += float64(bytes)
		}
	}
	if before == nil {
		return
	}
	for name, e := range now.engines {
		// amdgpu lists an engine only once it has been used.
		if percent, known := e.share(*cmp.Or(before.engines[name], new(engine)), float64(over)); known {
			s[counter.Sample{Name: counter.EngineBusy(name), Unit: counter.Percent, GPU: now.gpu, PID: pid, Over: over}] += percent
		}
	}
}

func (s sums) samples() []counter.Sample {
	samples := slices.SortedFunc(maps.Keys(s), func(a, b counter.Sample) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.Name, b.Name))
	})
	for i, key := range samples {
		samples[i].Value = s[key]
	}
	return samples
}
