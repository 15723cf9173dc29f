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
	// What is known of a code object is forgotten after this long, since its address may pass to another.
	// That bounds the tables too.
	lifetime = int64(5 * time.Second)
	// maxText bounds a stack's text.
	maxText = 32 << 10
)

// loaderFunctions are where a loop waits: __iter__ starts the workers, and __next__ fetches a batch.
var loaderFunctions = []string{"__iter__", "__next__"}

// code remembers what a process's frames are, since each costs several reads to find out.
type code struct {
	interpreter *cpython.Interpreter
	since       int64
	isLoader    map[uint64]bool
	described   map[cpython.RawFrame]cpython.Frame
}

func newCode(interpreter *cpython.Interpreter) *code {
	return &code{interpreter: interpreter, isLoader: map[uint64]bool{}, described: map[cpython.RawFrame]cpython.Frame{}}
}

func (c *code) expire(now int64) {
	if now-c.since > lifetime {
		clear(c.isLoader)
		clear(c.described)
		c.since = now
	}
}

// callersOfLoader returns the frames beyond the outermost one that is a DataLoader's, if any is.
func (c *code) callersOfLoader(frames []cpython.RawFrame) (_ []cpython.RawFrame, found bool) {
	for i, raw := range slices.Backward(frames) {
		isLoader, known := c.isLoader[raw.Code]
		if !known {
			frame, ok := c.interpreter.Describe(raw)
			if !ok || frame.Hidden {
				continue
			}
			isLoader = strings.HasSuffix(frame.File, loaderFile) && slices.Contains(loaderFunctions, frame.Function)
			c.isLoader[raw.Code] = isLoader
		}
		if isLoader {
			return frames[i+1:], true
		}
	}
	return nil, false
}

// text returns frames as a record.LoaderEnter has them. It ends before one that cannot be read.
func (c *code) text(frames []cpython.RawFrame) (text []byte) {
	for _, raw := range frames {
		frame, ok := c.described[raw]
		if !ok {
			frame, ok = c.interpreter.Describe(raw)
		}
		if !ok || len(text) > maxText {
			break
		}
		if c.described[raw] = frame; frame.Hidden {
			continue
		}
		if len(text) > 0 {
			text = append(text, 0)
		}
		text = append(text, strings.ReplaceAll(frame.String(), "\x00", "")...)
	}
	return text
}
