package output

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/outfile"
)

// A Set is the outputs that take events. One that fails does not stop the others.
type Set struct {
	// Failed, if set, is called when an output fails or its reader goes away.
	Failed func()
	sinks  []*sink
	// noDriver is set once a note has said that the events of AMD's driver could not be read.
	noDriver bool
}

type sink struct {
	Spec
	file   destination
	writer export.Writer
	err    error
}

// A Result is an output that has been written.
type Result struct {
	Spec
	// Slices is how many a Perfetto trace has.
	Slices int
	// HasWaitingLines is set for a profile in which Python lines wait for the GPU.
	HasWaitingLines bool
	// WhyEmpty is set for a profile, a log or a folder that holds nothing.
	WhyEmpty string
	// Remarks say what the format could not hold.
	Remarks []string
}

// Open creates every output, or none. No existing file changes before Commit.
func Open(specs []Spec) (*Set, error) {
	set := new(Set)
	for _, spec := range specs {
		s, err := open(spec)
		if err != nil {
			set.Abort()
			return nil, err
		}
		set.sinks = append(set.sinks, s)
	}
	return set, nil
}

func open(spec Spec) (*sink, error) {
	if kind, isFolder := folderKinds[spec.Format]; isFolder {
		folder, err := openJobFolder(spec.Path, kind)
		if err != nil {
			return nil, err
		}
		return &sink{Spec: spec, file: folder, writer: folder.newWriter(spec.Format)}, nil
	}
	file, err := outfile.Create(spec.Path)
	if err != nil {
		return nil, err
	}
	if spec.Format == export.Perfetto {
		return &sink{Spec: spec, file: file, writer: export.NewPerfettoWriter(file, export.PerfettoOptions{Channels: spec.Channels})}, nil
	}
	if spec.Format == export.CSV && spec.CountersOnly {
		return &sink{Spec: spec, file: file, writer: export.NewCounterCSVWriter(file)}, nil
	}
	writer, err := export.NewWriter(spec.Format, file)
	if err != nil {
		file.Abort()
		return nil, err
	}
	return &sink{Spec: spec, file: file, writer: writer}, nil
}

type flusher interface{ Flush() error }

// Live reports whether someone may be reading an output as it is written.
func (set *Set) Live() bool { return slices.ContainsFunc(set.sinks, (*sink).live) }

func (s *sink) live() bool {
	_, flushes := s.writer.(flusher)
	return flushes && s.file.IsStream()
}

// Write gives an event to every output that still works, and reports whether any does.
func (set *Set) Write(e *event.Event) (working bool) {
	if e.Kind == event.KindNote && (e.Name == "no_kfd" || e.Name == "no_kfd_events") {
		set.noDriver = true
	}
	for _, s := range set.sinks {
		if s.err == nil {
			set.check(s, s.writer.Write(e))
			working = true
		}
	}
	return working
}

// TakesMarks reports whether an output would show findings.
func (set *Set) TakesMarks() bool {
	return slices.ContainsFunc(set.sinks, func(s *sink) bool { return s.Format == export.Perfetto })
}

// Mark gives findings to the outputs that show them, after the last event.
func (set *Set) Mark(findings []finding.Finding) {
	for _, s := range set.sinks {
		if w, ok := s.writer.(interface{ Mark([]finding.Finding) }); ok && s.err == nil {
			w.Mark(findings)
		}
	}
}

// Flush brings the live outputs up to date.
func (set *Set) Flush() {
	for _, s := range set.sinks {
		if s.err == nil && s.live() {
			set.check(s, s.writer.(flusher).Flush())
		}
	}
}

func (set *Set) check(s *sink, err error) {
	if s.err = err; err != nil && set.Failed != nil {
		set.Failed()
	}
}

// Commit completes the outputs, and returns those that are now files along with the first failure.
// A reader that has had enough, as head does, is no failure.
func (set *Set) Commit() (files []Result, failure error) {
	for _, s := range set.sinks {
		if s.err == nil {
			s.err = s.writer.Close()
		}
		if s.err == nil {
			s.err = s.file.Commit()
		}
		if s.err == nil && !s.file.IsStream() {
			result := Result{Spec: s.Spec, WhyEmpty: set.whyEmpty(s)}
			if counter, ok := s.writer.(interface{ Slices() int }); ok {
				result.Slices = counter.Slices()
			}
			if profile, ok := s.writer.(interface{ HasWaitingLines() bool }); ok {
				result.HasWaitingLines = profile.HasWaitingLines()
			}
			for _, part := range []any{s.writer, s.file} {
				if r, ok := part.(interface{ Remarks() []string }); ok {
					result.Remarks = append(result.Remarks, r.Remarks()...)
				}
			}
			files = append(files, result)
		} else if !errors.Is(s.err, syscall.EPIPE) {
			failure = cmp.Or(failure, s.err)
		}
	}
	return files, failure
}

func (set *Set) whyEmpty(s *sink) string {
	if w, ok := s.writer.(interface{ WhyEmpty() string }); ok {
		return w.WhyEmpty()
	}
	switch w, ok := s.writer.(interface{ Empty() bool }); {
	case !ok || !w.Empty():
		return ""
	case s.Format == export.Pprof:
		return "a profile sums GPU calls, and there were none"
	case s.Format == export.XPUTimer:
		return "its records need a measured duration, and no event had one"
	case set.noDriver:
		return "AMD's driver was out of reach during the trace; gtrace report on the capture says why"
	default:
		return "there was no page fault, migration, eviction or unmap from AMD's driver"
	}
}

// Abort removes the outputs that have not been committed.
func (set *Set) Abort() {
	// A folder may hold the outputs after it.
	for _, s := range slices.Backward(set.sinks) {
		s.file.Abort()
	}
}
