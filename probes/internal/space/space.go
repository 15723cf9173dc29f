//go:build linux

package space

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/machine"
)

// A Space is the address space of one program image. It is safe for concurrent use.
type Space struct {
	files *Files
	pid   int
	// memory is bound to this image, and reads nothing once the process has ended or called exec.
	memory     *os.File
	generation atomic.Uint64

	mutex    sync.Mutex
	mappings Mappings
	mapped   map[MappingKey]*File
	denied   map[string]error
}

// New opens a process's address space. The caller must Refresh it before use, and Close it.
func New(files *Files, pid int) (*Space, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return nil, err
	}
	return &Space{files: files, pid: pid, memory: memory, mapped: map[MappingKey]*File{}}, nil
}

// ErrGone says that the process has ended or runs another program.
var ErrGone = errors.New("the process has ended")

// Refresh reads the mappings again. If it fails, the old ones stay.
func (s *Space) Refresh() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	mappings, err := fileMappings(s.pid)
	if err != nil {
		return err
	}
	code := mappings.code()
	if len(code) == 0 || !s.Alive() {
		return ErrGone
	}
	if slices.Equal(code, s.mappings.code()) && s.holdsAll(code) {
		s.mappings = mappings
		return nil
	}
	mapped := map[MappingKey]*File{}
	denied := map[string]error{}
	for _, m := range code {
		if mapped[m.Key] != nil {
			continue
		}
		if file := s.mapped[m.Key]; file != nil {
			mapped[m.Key] = file
			delete(s.mapped, m.Key)
		} else if file, err := s.files.acquire(m); err == nil {
			mapped[m.Key] = file
		} else if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, errNotRegular) {
			// A mapping that has gone was being rearranged by the loader, and will be seen again.
			denied[m.Name()] = errors.Unwrap(err)
		}
	}
	s.releaseAll()
	s.mappings, s.mapped, s.denied = mappings, mapped, denied
	s.generation.Add(1)
	if err := denied[code[0].Name()]; err != nil && len(mapped) == 0 {
		return fmt.Errorf("open its files: %w", err)
	}
	return nil
}

// Denied says, by name, why some files could not be opened, as on a file system that distrusts root.
func (s *Space) Denied() map[string]error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.denied
}

func (s *Space) holdsAll(code Mappings) bool {
	return !slices.ContainsFunc(code, func(m Mapping) bool { return s.mapped[m.Key] == nil })
}

// Alive reports whether the image still exists. A read of address 0 then fails as a bad address,
// and afterwards as the end of the file.
func (s *Space) Alive() bool {
	_, err := s.memory.ReadAt(make([]byte, 1), 0)
	return !errors.Is(err, io.EOF)
}

// Generation changes whenever an address may have changed its meaning.
func (s *Space) Generation() uint64 { return s.generation.Load() }

// A Module is a file whose code a process has mapped.
type Module struct {
	*File
	Mapping Mapping
}

// Modules returns each mapped file once. The files stay open until release is called.
func (s *Space) Modules() (modules []Module, release func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	seen := map[MappingKey]bool{}
	for _, m := range s.mappings.code() {
		if file := s.mapped[m.Key]; file != nil && !seen[m.Key] {
			seen[m.Key] = true
			s.files.retain(file)
			modules = append(modules, Module{file, m})
		}
	}
	return modules, func() {
		for _, m := range modules {
			s.files.release(m.File)
		}
	}
}

// Patched reports whether the job has changed, or can change, a function's first instructions, as
// hooking libraries do. The kernel goes by the file, so a probe there would corrupt the job's code.
func (s *Space) Patched(module Module, p library.Probe) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, m := range s.mappings {
		if m.Key != module.Mapping.Key || !m.executable || p.Start-m.Offset >= m.End-m.Start {
			continue
		}
		code := make([]byte, len(p.Prologue))
		if _, err := s.memory.ReadAt(code, int64(m.Start+p.Start-m.Offset)); err != nil {
			continue // no longer mapped
		}
		if m.writable || !sameButForBreakpoints(code, p.Prologue) {
			return true
		}
	}
	return false
}

// sameButForBreakpoints allows for the probes of other tracers.
func sameButForBreakpoints(inMemory, inFile []byte) bool {
	for size := len(machine.Breakpoint); len(inFile) >= size; inMemory, inFile = inMemory[size:], inFile[size:] {
		if !bytes.HasPrefix(inMemory, inFile[:size]) && !bytes.HasPrefix(inMemory, machine.Breakpoint) {
			return false
		}
	}
	return true
}

// Close lets go of the process's files.
func (s *Space) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.releaseAll()
	s.mappings, s.mapped = nil, nil
	s.memory.Close()
}

func (s *Space) releaseAll() {
	for _, file := range s.mapped {
		s.files.release(file)
	}
}
