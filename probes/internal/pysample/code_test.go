//go:build linux

package pysample

import (
	"testing"

	"github.com/gtrace/gtrace/probes/internal/cpython"
)

// oneCode is a process with the same code object at every address.
type oneCode struct {
	frame    cpython.Frame
	identity uint64
}

func (c *oneCode) Describe(cpython.RawFrame) (cpython.Frame, bool) { return c.frame, true }
func (c *oneCode) Identity(uint64) (uint64, bool)                  { return c.identity, true }

func TestReusedAddressIsNeitherALoaderNorNamedAsBefore(t *testing.T) {
	job := &oneCode{cpython.Frame{Function: "__next__", File: loaderFile}, 1}
	c, frames := newCode(job), []cpython.RawFrame{{Code: 0x1000}}
	if _, found := c.callersOfLoader(frames); !found || len(c.text(frames)) == 0 {
		t.Fatal("the loader was not found")
	}
	*job = oneCode{cpython.Frame{Function: "step", File: "train.py", Line: 3}, 2}
	if _, found := c.callersOfLoader(frames); found {
		t.Error("other code at its address counts as the loader")
	}
	if got := string(c.text(frames)); got != "step (train.py:3)" {
		t.Errorf("it is named %q", got)
	}
}
