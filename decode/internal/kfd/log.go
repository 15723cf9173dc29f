package kfd

import (
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/smi"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// maxLogProcesses is far above the processes that the driver serves at once.
	maxLogProcesses = 1 << 10
	sweepInterval   = int64(time.Second)
)

// A Log decodes a saved text of the driver's events, with no capture around it.
type Log struct {
	job     *job.Job
	file    *smi.File
	machine *Decoder
	// processes is indexed by pid, which is 0 for ROCr's log.
	processes map[int]*Decoder
	// latest is the time of the last line that had one.
	latest, swept int64
	anyUntimed    bool
}

// NewLog returns a Log that emits to a job.
func NewLog(j *job.Job, file *smi.File) *Log {
	j.Now = file.Start()
	return &Log{job: j, file: file, machine: New(j.NewMachine()), processes: map[int]*Decoder{}, latest: j.Now, swept: j.Now}
}

// Step decodes one line. After the last it emits all that is pending, and returns io.EOF.
func (l *Log) Step() error {
	line, err := l.file.Next()
	if err != nil {
		if errors.Is(err, io.EOF) {
			l.finish()
		}
		return err
	}
	if line.Time.OK {
		l.latest, l.job.Now = line.Time.Value, max(l.job.Now, line.Time.Value)
	} else {
		l.anyUntimed = true
	}
	if line.Kind == smi.Dropped {
		l.eachProcess(func(d *Decoder) { d.abandon(event.Agent{}) })
	}
	d := l.decoderOf(&line)
	d.take(report{Line: line, at: l.latest, owned: d != l.machine})
	if l.job.Now-l.swept > sweepInterval {
		l.swept = l.job.Now
		l.eachProcess(func(d *Decoder) {
			d.Sweep()
			d.process.Sweep()
		})
	}
	return nil
}

func (l *Log) decoderOf(line *smi.Line) *Decoder {
	if !line.Time.OK || line.Kind == smi.Dropped {
		if d := l.processes[line.TID]; d != nil && line.TID != 0 {
			return d
		}
		return l.machine
	}
	if l.processes[line.PID] == nil {
		if len(l.processes) == maxLogProcesses {
			l.endProcesses()
		}
		// The time of its first line tells the process from that of another log.
		info := record.ProcessInfo{PID: line.PID, Start: uint64(l.latest), Attached: l.latest}
		l.processes[line.PID] = New(l.job.NewProcess(info))
	}
	return l.processes[line.PID]
}

func (l *Log) eachProcess(do func(*Decoder)) {
	for _, pid := range slices.Sorted(maps.Keys(l.processes)) {
		do(l.processes[pid])
	}
}

func (l *Log) endProcesses() {
	l.eachProcess(func(d *Decoder) {
		d.End()
		d.process.End(nil)
	})
	clear(l.processes)
}

func (l *Log) finish() {
	l.endProcesses()
	l.machine.End()
	note := func(applies bool, code, message string) {
		if applies {
			l.job.Emit(l.job.NewNote(record.NoteInfo{Code: code, Message: message}))
		}
	}
	f := l.file
	note(true, "log_times", "this is a log of AMD's driver: its times count from the machine's boot and are not Unix times, "+
		"and the driver may have dropped events without a word")
	note(l.anyUntimed, "log_untimed", "the driver gives no time for VM faults, throttles, resets and processes: each has that of the line before it")
	note(f.FromROCr, "log_from_rocr", "ROCr's own log has sizes modulo 4 GiB, and shows failed migrations and failed restores as successes")
	note(f.Torn > 0, "log_torn", "the log has "+text.Plural(f.Torn, "line")+" of ROCr's that could not be read")
	note(f.ReadErrors > 0, "log_read_errors", "ROCr logged "+text.Plural(f.ReadErrors, "failed read")+" of the driver's events")
	other := f.Skipped - f.Torn - f.ReadErrors
	note(other > 0, "log_other_output", "passed over "+text.Plural(other, "line")+" of other output")
}
