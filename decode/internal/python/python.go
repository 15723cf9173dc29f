// Package python says what the records of Python's garbage collector and of PyTorch's DataLoader mean.
package python

import "github.com/gtrace/gtrace/decode/internal/job"

// A Decoder decodes one process's records.
type Decoder struct{ process *job.Process }

// New returns a Decoder.
func New(process *job.Process) *Decoder { return &Decoder{process: process} }

// Decode takes one record.
func (d *Decoder) Decode(job.Hit) {}

// Cancel says that records of the probes were lost.
func (d *Decoder) Cancel() {}

// End emits what is pending.
func (d *Decoder) End() {}
