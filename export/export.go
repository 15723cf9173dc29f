// Package export writes events in the formats that other tools read.
package export

import (
	"fmt"
	"io"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/export/internal/csv"
	"github.com/gtrace/gtrace/export/internal/inspector"
	"github.com/gtrace/gtrace/export/internal/jsonl"
	"github.com/gtrace/gtrace/export/internal/perfetto"
	"github.com/gtrace/gtrace/export/internal/pprof"
	"github.com/gtrace/gtrace/export/internal/svmlog"
	"github.com/gtrace/gtrace/export/internal/xputimer"
)

// A Format is a file format, by its name on the command line.
type Format string

// The formats that NewWriter knows.
const (
	// Perfetto is a trace for the Perfetto UI and trace processor.
	Perfetto Format = "perfetto"
	// Pprof is a compressed profile for pprof.
	Pprof Format = "pprof"
	// JSONL is JSON Lines, with one object an event.
	JSONL Format = "jsonl"
	// CSV has a header, and one row an event.
	CSV Format = "csv"
	// SVMLog has the events of AMD's driver, as ROCr writes them under HSA_SVM_PROFILE.
	SVMLog Format = "svm-log"
)

// The formats that are folders.
const (
	// XPUTimer is the folder of timelines that NewXPUTimerWriter writes.
	XPUTimer Format = "xpu-timer"
	// Inspector is the folder of logs that NewInspectorWriter writes.
	Inspector Format = "inspector"
)

// A Writer writes events in one format, in memory that does not grow with their number.
// It is not safe for concurrent use.
//
// The writers of JSONL and CSV also have a method Flush() error, which writes out what they have
// buffered.
type Writer interface {
	// Write takes events in the order in which they were decoded. The caller may reuse the event.
	Write(*decode.Event) error
	// Close completes the output, and leaves the underlying writer open.
	Close() error
}

// NewWriter returns a Writer that writes to w. It fails only for an unknown format.
func NewWriter(format Format, w io.Writer) (Writer, error) {
	switch format {
	case Perfetto:
		return perfetto.New(w), nil
	case Pprof:
		return pprof.New(w), nil
	case JSONL:
		return jsonl.New(w), nil
	case CSV:
		return csv.New(w), nil
	case SVMLog:
		return svmlog.New(w), nil
	case XPUTimer:
		return nil, fmt.Errorf("%s is a folder of files: use NewXPUTimerWriter", format)
	case Inspector:
		return nil, fmt.Errorf("%s is a folder of files: use NewInspectorWriter", format)
	default:
		return nil, fmt.Errorf("unknown format %q: use %s, %s, %s, %s or %s", format, Perfetto, Pprof, JSONL, CSV, SVMLog)
	}
}

// NewCounterCSVWriter is NewWriter for CSV, with only the columns that a GPU's counters, and notes on them, have.
// It takes no other events.
func NewCounterCSVWriter(w io.Writer) Writer { return csv.NewForCounters(w) }

// PerfettoOptions add to what a Perfetto trace shows.
type PerfettoOptions struct {
	// Channels gives each channel of a communicator a track, where NCCL timed them.
	Channels bool
}

// NewPerfettoWriter is NewWriter for Perfetto, with options.
func NewPerfettoWriter(w io.Writer, options PerfettoOptions) Writer {
	writer := perfetto.New(w)
	writer.Channels = options.Channels
	return writer
}

// A File is one of a folder's, and is named when it is complete. It is an io.Writer with the methods
// CommitAs(name string) error, which names and closes it, and Abort(), which discards it.
type File = xputimer.File

// NewXPUTimerWriter returns a Writer of the timelines of DLRover's xpu_timer, which calls create for
// each file. Unless Close succeeds, the caller has to abort the files.
//
// The Writer also has a method Remarks() []string, which says after Close what was left out.
func NewXPUTimerWriter(create func() (File, error)) Writer { return xputimer.New(create) }

// A ReadableFile is a File that is also an io.ReaderAt.
type ReadableFile = inspector.File

// NewInspectorWriter returns a Writer of the JSON lines of NCCL's Inspector, which calls create for
// each file and keeps at most 66 of them open. Unless Close succeeds, the caller has to abort the files.
//
// The Writer also has a method Remarks() []string, which says after Close what was left out.
func NewInspectorWriter(create func() (ReadableFile, error)) Writer { return inspector.New(create) }
