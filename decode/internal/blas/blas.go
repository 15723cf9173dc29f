// Package blas says what the records of the libraries for matrix products and attention mean.
package blas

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
