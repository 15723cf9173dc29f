//go:build linux

package gvt

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/oa"
	"github.com/gtrace/gtrace/internal/oa/vgpus"
)

const (
	// drainInterval keeps the kernel's buffer of 65,536 reports from filling at up to 650,000 context
	// switches a second. It is also how late a change of vGPUs may be noticed.
	drainInterval = 100 * time.Millisecond
	readSize      = 256 << 10
	// maxReads is two of the kernel's buffers, so that a drain ends however fast reports come.
	maxReads = 2 * 16 << 20 / readSize
)

// A stream is an open OA stream, which a goroutine drains.
type stream struct {
	sysfs, address string
	fd             int
	stop           chan struct{}
	draining       sync.WaitGroup

	mutex   sync.Mutex
	buffer  []byte
	sums    *oa.Stream
	present []vgpus.VGPU
	failure error
}

func startStream(sysfs, address string, fd int, device oa.Device) *stream {
	s := &stream{
		sysfs: sysfs, address: address, fd: fd, stop: make(chan struct{}),
		buffer: make([]byte, readSize), sums: oa.NewStream(device), present: vgpus.Find(sysfs, address),
	}
	s.draining.Go(func() {
		tick := time.NewTicker(drainInterval)
		defer tick.Stop()
		for {
			select {
			case <-s.stop:
				return
			case <-tick.C:
				s.mutex.Lock()
				s.drain()
				s.mutex.Unlock()
			}
		}
	})
	return s
}

// drain credits all that the kernel has. The mutex must be held.
func (s *stream) drain() {
	for reads := 0; reads < maxReads && s.failure == nil; reads++ {
		n, err := unix.Read(s.fd, s.buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return
		case errors.Is(err, unix.EINTR):
			continue
		case err == nil:
			err = s.sums.Add(s.buffer[:n], s.owners())
		}
		if err != nil {
			s.failure = fmt.Errorf("read the OA stream of %s: %w", s.address, err)
		} else if n < readSize/2 {
			return
		}
	}
}

// owners looks at the vGPUs after a read, so that none that is in the reports is unknown. One that has
// gone since the last look may be in them too.
func (s *stream) owners() func(oa.Context) string {
	before := s.present
	s.present = vgpus.Find(s.sysfs, s.address)
	candidates := slices.Concat(s.present, before)
	rest := ""
	if !vgpus.AnyAnonymous(candidates) {
		rest = counter.Host
		s.sums.Expect(rest)
	}
	for _, v := range s.present {
		if !v.Anonymous {
			s.sums.Expect(v.ID)
		}
	}
	return func(context oa.Context) string {
		for _, v := range candidates {
			if v.Context == context {
				return v.ID
			}
		}
		return rest
	}
}

func (s *stream) take() (samples []counter.Sample, lost bool, failure error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drain()
	samples, lost = s.sums.Take(s.address)
	return samples, lost, s.failure
}

func (s *stream) close() {
	close(s.stop)
	s.draining.Wait()
	unix.Close(s.fd)
}
