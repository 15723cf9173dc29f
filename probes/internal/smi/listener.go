//go:build linux

// Package smi records the event streams of AMD's driver, for the processes that are traced.
//
// The driver's buffer holds as few as a dozen lines, and it drops the next without a word. So one
// goroutine does nothing but read, and another works out whose each line is.
package smi

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/kfd"
	"github.com/gtrace/gtrace/probes/internal/privilege"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
	// maxQueued bounds the reads that wait for the router. Beyond it, the driver's buffer fills.
	maxQueued = 1 << 12
	// readSize is above the size of the driver's buffer, so that one read shows how full it was.
	readSize = 64 << 10
	// maxReads bounds the reads of one stream in a row, so that a storm does not starve the others.
	// The oldest driver gives 8 bytes of its 1024 at a time.
	maxReads = 128
)

// A Listener reads every GPU's stream. It is safe for concurrent use, until Close.
type Listener struct {
	router *router
	// work is done in order by the one goroutine that may touch the router.
	work    chan func()
	stop    *os.File
	reading sync.WaitGroup
	routing sync.WaitGroup

	// mutex keeps the reads of a stream in order on their way into work.
	mutex   sync.Mutex
	sources []*source
	buffer  []byte
}

type source struct {
	fd     int
	broken bool
	stream *stream
}

// Listen opens the streams. It fails only if none opens: a note names those that do not.
func Listen(out *recorder.Recorder, device *kfd.Device, gpus []kfd.GPU) (*Listener, error) {
	l, err := listen(out, "/proc", device.Events, gpus)
	if err == nil && !privilege.Admin.Held() {
		l.work <- func() {
			l.router.note(record.NoteInfo{
				Code:    "kfd_not_permitted",
				Message: "AMD's driver tells of migrations, page faults and evictions only a reader that has CAP_SYS_ADMIN",
				Cure:    "run gtrace as root, and in a container with that capability",
			})
		}
	}
	return l, err
}

func listen(out sink, proc string, open func(gpuID uint32) (int, error), gpus []kfd.GPU) (*Listener, error) {
	stopped, stop, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("listen to AMD's driver: %w", err)
	}
	l := &Listener{router: newRouter(out, proc), work: make(chan func(), maxQueued), stop: stop, buffer: make([]byte, readSize)}
	var failures []error
	for _, gpu := range gpus {
		if fd, err := open(gpu.ID); err != nil {
			failures = append(failures, err)
		} else {
			l.sources = append(l.sources, &source{fd: fd, stream: newStream(gpu)})
		}
	}
	if len(l.sources) == 0 && len(failures) > 0 {
		stopped.Close()
		stop.Close()
		return nil, failures[0]
	}
	for _, err := range failures {
		l.router.noteDeaf(err)
	}
	l.routing.Go(func() { l.router.run(l.work) })
	l.reading.Go(func() { l.readUntil(stopped) })
	return l, nil
}

// Follow has a process's lines recorded under a handle that the Recorder knows.
func (l *Listener) Follow(handle uint32, pid int) {
	p := l.router.census.describe(pid)
	l.work <- func() { l.router.follow(handle, p) }
}

// Forget records the lines that the driver has queued, and after it returns no more for this handle.
func (l *Listener) Forget(handle uint32) {
	l.drainAll()
	done := make(chan struct{})
	l.work <- func() {
		l.router.forget(handle)
		close(done)
	}
	<-done
}

// Close records the lines that the driver has queued, and closes the streams.
func (l *Listener) Close() {
	l.stop.Close()
	l.reading.Wait()
	l.drainAll()
	close(l.work)
	l.routing.Wait()
	for _, s := range l.sources {
		unix.Close(s.fd)
	}
}

func (l *Listener) readUntil(stopped *os.File) {
	defer stopped.Close()
	var fds []unix.PollFd
	for _, s := range l.sources {
		fds = append(fds, unix.PollFd{Fd: int32(s.fd), Events: unix.POLLIN})
	}
	fds = append(fds, unix.PollFd{Fd: int32(stopped.Fd()), Events: unix.POLLIN})
	for fds[len(l.sources)].Revents == 0 {
		if _, err := unix.Poll(fds, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			l.work <- func() { l.router.noteDeaf(fmt.Errorf("wait for events: %w", err)) }
			return
		}
		for i, s := range l.sources {
			if fds[i].Revents != 0 && !l.drain(s) {
				fds[i].Fd = -1
			}
		}
	}
}

func (l *Listener) drainAll() {
	for _, s := range l.sources {
		l.drain(s)
	}
}

// drain queues what a stream holds, and reports whether the stream still works.
func (l *Listener) drain(s *source) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for reads := 0; reads < maxReads && !s.broken; reads++ {
		n, err := unix.Read(s.fd, l.buffer)
		switch {
		case n > 0:
			piece, now := bytes.Clone(l.buffer[:n]), kernel.Now()
			l.work <- func() { l.router.take(s.stream, piece, now) }
		case errors.Is(err, unix.EAGAIN):
			return true
		case errors.Is(err, unix.EINTR):
		default:
			s.broken = true
			if err == nil {
				err = errors.New("the stream has ended")
			}
			l.work <- func() { l.router.noteDeaf(fmt.Errorf("read the events of GPU %d: %w", s.stream.ID, err)) }
		}
	}
	return !s.broken
}
