package output

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gtrace/gtrace/internal/outfile"
	"github.com/gtrace/gtrace/internal/spool"
)

// Captures are the files that a trace is recorded into. Every other output is made by reading the
// first of them back, so where none was asked for there is a temporary one.
type Captures struct {
	// Spool is the capture that is read back.
	Spool *spool.Spool
	// Published, if set, is called once the captures can be opened.
	Published func()

	begun   bool
	paths   []string
	files   []*outfile.File
	scratch *os.File
	writer  io.Writer
}

// OpenCaptures creates the captures among the specs, and returns the other specs.
func OpenCaptures(specs []Spec) (_ *Captures, others []Spec, err error) {
	c := new(Captures)
	var writers []io.Writer
	for _, spec := range specs {
		if spec.Format != Capture {
			others = append(others, spec)
			continue
		}
		file, err := outfile.Create(spec.Path)
		if err != nil {
			c.Abort()
			return nil, nil, err
		}
		c.files = append(c.files, file)
		if c.Spool == nil && !file.IsStream() {
			c.Spool = spool.New(file)
		} else {
			writers = append(writers, file)
		}
	}
	if c.Spool == nil {
		if c.scratch, err = scratchBeside(others); err != nil {
			c.Abort()
			return nil, nil, err
		}
		c.Spool = spool.New(c.scratch)
	}
	c.writer = io.MultiWriter(slices.Insert(writers, 0, io.Writer(c.Spool))...)
	return c, others, nil
}

// scratchBeside prefers an output's folder: it must have room, and /tmp is often memory.
func scratchBeside(specs []Spec) (*os.File, error) {
	for _, spec := range specs {
		if spec.IsStdout() || filepath.Dir(spec.Path) == "/dev" {
			continue
		}
		if file, err := outfile.Scratch(filepath.Dir(spec.Path)); err == nil {
			return file, nil
		}
	}
	return outfile.Scratch("")
}

// Write appends to every capture. The first write is a whole segment, so only then do they take
// their names, under which they go on growing.
func (c *Captures) Write(b []byte) (int, error) {
	n, err := c.writer.Write(b)
	if err != nil || c.begun {
		return n, err
	}
	c.begun = true
	for _, file := range c.files {
		if err := file.Publish(); err != nil {
			return n, err
		}
		if !file.IsStream() {
			c.paths = append(c.paths, file.Name())
		}
	}
	if c.Published != nil {
		c.Published()
	}
	return n, nil
}

// Paths returns the captures that have become files.
func (c *Captures) Paths() []string { return c.paths }

// Commit makes sure that the captures are on disk, and closes them.
func (c *Captures) Commit() error {
	var errs []error
	for _, file := range c.files {
		errs = append(errs, file.Commit())
	}
	return errors.Join(errs...)
}

// Abort closes the captures, and removes those that were not published.
func (c *Captures) Abort() {
	for _, file := range c.files {
		file.Abort()
	}
	if c.scratch != nil {
		c.scratch.Close()
	}
}
