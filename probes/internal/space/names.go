//go:build linux

package space

import (
	"bytes"

	"github.com/gtrace/gtrace/probes/internal/library"
)

// A Location says what an address of code is called.
type Location struct {
	File string
	// Address is the one that the file's own symbols use.
	Address uint64
	// Symbol is the function that holds the address, or "".
	Symbol       string
	StartsSymbol bool
	// Libraries are the GPU libraries in the file.
	Libraries []*library.Library
}

// Locate names an address, if it is in a file's code.
func (s *Space) Locate(address uint64) (Location, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m, ok := s.mappings.At(address)
	file := s.mapped[m.Key]
	if !ok || !m.executable || file == nil {
		return Location{}, false
	}
	l := Location{File: m.Name()}
	l.Symbol, l.Address, l.StartsSymbol = file.symbolAt(m.OffsetOf(address), true)
	l.Libraries, _ = file.Libraries() // an unreadable file is reported when its process is attached
	return l, true
}

// LocateVariable names an address in a file's data. The Location is empty if it is in none.
func (s *Space) LocateVariable(address uint64) (l Location) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if m, ok := s.mappings.At(address); ok && s.mapped[m.Key] != nil {
		l.File = m.Name()
		l.Symbol, l.Address, l.StartsSymbol = s.mapped[m.Key].symbolAt(m.OffsetOf(address), false)
	}
	return l
}

// Literal returns the string at an address in a file's read-only data. A probe cannot read a page
// that the job has never touched, and nothing touches the name of a range while no profiler runs.
func (s *Space) Literal(address uint64) ([]byte, bool) {
	const maxLiteral = 1024
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m, ok := s.mappings.At(address)
	file := s.mapped[m.Key]
	if !ok || m.writable || file == nil {
		return nil, false
	}
	buffer := make([]byte, maxLiteral)
	n, _ := file.OS.ReadAt(buffer, int64(m.OffsetOf(address))) // a short read still holds the string
	text, _, _ := bytes.Cut(buffer[:n], []byte{0})
	return text, n > 0
}
