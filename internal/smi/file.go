package smi

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// ErrNoEvents says that a file holds neither of the two texts.
var ErrNoEvents = errors.New("no event of AMD's driver")

const (
	// A file does not say what size its pages have. ROCr assumes this one too.
	filePageSize = 4096
	// maxDoubtful bounds the lines that wait for proof that the file is the driver's.
	maxDoubtful = 4096
	maxGPUs     = 1024
	// maxThreadName is the kernel's limit.
	maxThreadName = 15
)

// A File reads the events in a saved text, which may have any other output among them.
type File struct {
	// FromROCr says that a line of ROCr's log has been read.
	FromROCr bool
	// Skipped counts the lines that are neither blank nor events. Torn counts those of them that
	// are parts of ROCr's lines, and ReadErrors those in which it says that a read failed.
	Skipped, Torn, ReadErrors uint64

	in       io.Reader
	buffer   []byte
	splitter Splitter
	stream   Stream
	gpus     map[uint32]bool
	lines    []Line
	// proven says that a line had a shape which other output does not have by chance.
	proven bool
	err    error
}

// Open reads up to the first event, which must be within so many bytes.
func Open(in io.Reader, within int) (*File, error) {
	f := &File{in: in, buffer: make([]byte, 32<<10), splitter: Splitter{Ends: "\r\n"}, gpus: map[uint32]bool{}}
	f.stream = Stream{PageSize: filePageSize, IsGPU: func(id uint32) bool { return f.gpus[id] }}
	for read := 0; !f.proven && f.err == nil && read < within && len(f.lines) < maxDoubtful; {
		read += f.fill()
	}
	switch {
	case f.proven || len(f.lines) > 0 && f.Skipped == 0:
		return f, nil
	case f.err != nil && !errors.Is(f.err, io.EOF):
		return nil, f.err
	}
	return nil, ErrNoEvents
}

// Start returns the time of the first line that has one among those read so far, or 0.
func (f *File) Start() int64 {
	for i := range f.lines {
		if f.lines[i].Time.OK {
			return f.lines[i].Time.Value
		}
	}
	return 0
}

// Next returns the next event, or io.EOF.
func (f *File) Next() (Line, error) {
	for len(f.lines) == 0 {
		if f.err != nil {
			return Line{}, f.err
		}
		f.fill()
	}
	l := f.lines[0]
	f.lines = f.lines[1:]
	return l, nil
}

func (f *File) fill() (n int) {
	n, f.err = f.in.Read(f.buffer)
	f.splitter.Split(f.buffer[:n], f.take)
	if f.err != nil {
		f.splitter.Flush(f.take)
	}
	return n
}

// With its NULs gone, UTF-16 differs from UTF-8 only in its byte-order mark.
var editorsMarks = strings.NewReplacer("\ufeff", "", "\xff\xfe", "", "\xfe\xff", "", "\u00a0", " ")

var colours = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

func (f *File) take(text string) {
	if text = editorsMarks.Replace(text); strings.Contains(text, "\x1b") {
		text = colours.ReplaceAllString(text, "")
	}
	switch {
	case strings.TrimSpace(text) == "":
	case strings.Contains(text, logPrefix):
		// Processes that append to one log can cut into each other's lines.
		for _, part := range strings.Split(text, logPrefix)[1:] {
			f.takeFromLog(parseLog(part))
		}
	case strings.Contains(text, logErrorPrefix):
		f.Skipped++
		f.ReadErrors++
	default:
		f.takeFromStream(f.stream.Parse(text))
	}
}

func (f *File) takeFromLog(l Line) {
	if l.Kind == Unknown && !hasNewName(l) {
		f.Skipped++
		f.Torn++
		return
	}
	if !f.proven {
		doubtful := len(f.lines)
		f.Skipped, f.lines = f.Skipped+uint64(doubtful), f.lines[doubtful:]
	}
	f.FromROCr, f.proven, f.lines = true, true, append(f.lines, l)
}

// hasNewName tells an Unknown line of a later ROCr from a known one that was cut.
func hasNewName(l Line) bool {
	return l.Time.OK && !slices.ContainsFunc(logNames[:], func(name string) bool {
		return strings.HasPrefix(name, strings.Fields(l.Text)[1])
	})
}

func (f *File) takeFromStream(l Line) {
	if l.Kind == Unknown && (!l.Time.OK || !f.proven || f.FromROCr) || !l.Time.OK && (f.FromROCr || !plausible(l)) {
		f.Skipped++
		return
	}
	if l.GPU.ID != 0 && len(f.gpus) < maxGPUs {
		f.gpus[l.GPU.ID] = true
	}
	f.proven = f.proven || l.Time.OK && l.Kind != Dropped
	f.lines = append(f.lines, l)
}

var resetCause = regexp.MustCompile(`(?i)^$|hang|error|trigger|unknown|reset|timeout`)

// plausible guards the lines that end in free text, whose shape a row of any table may have.
func plausible(l Line) bool {
	if l.Kind == PreReset || l.Kind == PostReset {
		return resetCause.MatchString(l.Text)
	}
	return len(l.Text) <= maxThreadName
}
