package smi

import "bytes"

// maxKept is how much of a line's end is kept. Other output may come before an event on its line.
const maxKept = 1024

// A Splitter puts together lines that arrive in pieces, in bounded memory.
type Splitter struct {
	// Ends holds the bytes that end a line.
	Ends    string
	partial []byte
}

// Split shows each line that a piece completes, without its end and its NULs.
func (s *Splitter) Split(piece []byte, each func(string)) {
	for {
		end := bytes.IndexAny(piece, s.Ends)
		if end < 0 {
			s.keep(piece)
			return
		}
		s.keep(piece[:end])
		s.Flush(each)
		piece = piece[end+1:]
	}
}

// Flush shows the line that has not ended, if there is one.
func (s *Splitter) Flush(each func(string)) {
	if len(s.partial) > 0 {
		each(string(s.partial))
		s.partial = s.partial[:0]
	}
}

func (s *Splitter) keep(piece []byte) {
	for part := range bytes.SplitSeq(piece, []byte{0}) {
		s.partial = append(s.partial, part...)
	}
	if extra := len(s.partial) - maxKept; extra > 0 {
		s.partial = s.partial[:copy(s.partial, s.partial[extra:])]
	}
}
