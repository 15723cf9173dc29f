// Package spool lets a file be read while it is written. A slow reader then holds up nothing, and
// its backlog is on disk and not in memory.
package spool

import (
	"errors"
	"io"
	"sync"
)

// A File can be appended to and read back.
type File interface {
	io.Writer
	io.ReaderAt
}

// A Spool has one writer and one reader, which may be different goroutines.
type Spool struct {
	file File
	// Idle, if set, is called by Read before it waits for more.
	Idle func()

	mutex   sync.Mutex
	grown   *sync.Cond
	written int64
	closed  bool
	read    int64
}

// New returns a Spool on an empty file.
func New(file File) *Spool {
	s := &Spool{file: file}
	s.grown = sync.NewCond(&s.mutex)
	return s
}

func (s *Spool) Write(b []byte) (int, error) {
	n, err := s.file.Write(b)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.written += int64(n)
	s.grown.Signal()
	return n, err
}

// Close says that nothing more will be written. It leaves the file open.
func (s *Spool) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	s.grown.Signal()
}

// Read waits for more to be written, until the Spool is closed.
func (s *Spool) Read(b []byte) (int, error) {
	if read, written := s.Progress(); read == written && s.Idle != nil {
		s.Idle()
	}
	s.mutex.Lock()
	for s.read == s.written && !s.closed {
		s.grown.Wait()
	}
	offset, size := s.read, min(int64(len(b)), s.written-s.read)
	s.read += size
	s.mutex.Unlock()
	if size == 0 && len(b) > 0 {
		return 0, io.EOF
	}
	n, err := s.file.ReadAt(b[:size], offset)
	if errors.Is(err, io.EOF) && int64(n) < size {
		err = errors.New("the capture was truncated while it was being written")
	}
	return n, err
}

// Progress returns how many bytes have been read and written.
func (s *Spool) Progress() (read, written int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.read, s.written
}
