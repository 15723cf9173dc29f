//go:build linux

package pysample

import (
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/probes/internal/cpython"
)

const (
	loaderFile = "torch/utils/data/dataloader.py"
	// That a code object is not a DataLoader's is believed for this long: checking every frame at every
	// look would cost more than the walk. It turns false only as torch is imported.
	lifetime = int64(time.Second)
	// maxText bounds a stack's text.
	maxText = 32 << 10
)

// loaderFunctions are where a loop waits: __iter__ starts the workers, and __next__ fetches a batch.
var loaderFunctions = []string{"__iter__", "__next__"}

// A describer reads code objects, as a cpython.Interpreter does.
type describer interface {
	Describe(cpython.RawFrame) (cpython.Frame, bool)
	Identity(address uint64) (uint64, bool)
}

// code remembers which of a process's code objects are a DataLoader's.
type code struct {
	interpreter describer
	since       int64
	verdicts    map[uint64]verdict
}

type verdict struct {
	isLoader bool
	identity uint64
}

func newCode(interpreter describer) *code {
	return &code{interpreter: interpreter, verdicts: map[uint64]verdict{}}
}

func (c *code) expire(now int64) {
	if now-c.since > lifetime {
		clear(c.verdicts)
		c.since = now
	}
}

// callersOfLoader returns the frames beyond the outermost one that is a DataLoader's, if any is.
func (c *code) callersOfLoader(frames []cpython.RawFrame) (_ []cpython.RawFrame, found bool) {
	for i, raw := range slices.Backward(frames) {
		if c.isLoader(raw) {
			return frames[i+1:], true
		}
	}
	return nil, false
}

func (c *code) isLoader(raw cpython.RawFrame) bool {
	before, known := c.verdicts[raw.Code]
	if known && !before.isLoader {
		return false
	}
	identity, ok := c.interpreter.Identity(raw.Code)
	if !ok {
		return false
	}
	if known && identity == before.identity {
		return true
	}
	frame, ok := c.interpreter.Describe(raw)
	if !ok || frame.Hidden {
		return false
	}
	isLoader := strings.HasSuffix(frame.File, loaderFile) && slices.Contains(loaderFunctions, frame.Function)
	c.verdicts[raw.Code] = verdict{isLoader, identity}
	return isLoader
}

// text returns frames as a record.LoaderEnter has them. It ends before one that cannot be read.
func (c *code) text(frames []cpython.RawFrame) (text []byte) {
	for _, raw := range frames {
		frame, ok := c.interpreter.Describe(raw)
		if !ok || len(text) > maxText {
			break
		}
		if frame.Hidden {
			continue
		}
		if len(text) > 0 {
			text = append(text, 0)
		}
		text = append(text, strings.ReplaceAll(frame.String(), "\x00", "")...)
	}
	return text
}
