//go:build linux

package space

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/gtrace/gtrace/probes/internal/elffile"
)

// ReadAt reads the process's memory. Unlike process_vm_readv, it reaches what a GPU's driver maps.
func (s *Space) ReadAt(to []byte, address int64) (int, error) { return s.memory.ReadAt(to, address) }

// Word returns the eight bytes at an address, or 0.
func (s *Space) Word(address uint64) uint64 {
	var word [8]byte
	if _, err := s.ReadAt(word[:], int64(address)); err != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(word[:])
}

// OpenMapped returns a file whose code the process has mapped, by the path that it has for it. Reads
// fail once the file is unmapped.
func (s *Space) OpenMapped(path string) (io.ReaderAt, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, m := range s.mappings {
		if file := s.mapped[m.Key]; m.Path == path && file != nil {
			return file.OS, true
		}
	}
	return nil, false
}

// ModuleAt returns the module whose code holds an address. Its file stays open until release is called.
func (s *Space) ModuleAt(address uint64) (_ Module, release func(), ok bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m, ok := s.mappings.At(address)
	file := s.mapped[m.Key]
	if !ok || !m.executable || file == nil {
		return Module{}, nil, false
	}
	s.files.retain(file)
	return Module{file, m}, func() { s.files.release(file) }, true
}

// A Loaded is a module's file, and where in the process its addresses are.
type Loaded struct {
	*elffile.File
	Bias uint64
}

// Load reads the module's headers.
func (m Module) Load() (Loaded, error) {
	file, err := elffile.New(m.OS)
	if err != nil {
		return Loaded{}, err
	}
	bias, ok := file.Bias(m.Mapping.Start, m.Mapping.Offset, m.Mapping.End-m.Mapping.Start)
	if !ok {
		return Loaded{}, errors.New("its code is not mapped as its headers say")
	}
	return Loaded{file, bias}, nil
}

// Variables returns the start and the end of each stretch of memory that holds the module's variables.
func (l Loaded) Variables() [][2]uint64 {
	segments := l.Data()
	for i := range segments {
		segments[i][0] += l.Bias
		segments[i][1] += l.Bias
	}
	return segments
}
