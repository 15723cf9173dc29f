//go:build linux

package threads

import (
	"cmp"
	"strings"

	"github.com/gtrace/gtrace/internal/text"
	"github.com/gtrace/gtrace/probes/internal/pysample"
)

// maxStackText bounds one stack, whose outer frames are left out beyond it.
const maxStackText = 32 << 10

// pythonStacks returns them by the ids that the threads have in their own pid namespace.
func (w *Watcher) pythonStacks() map[int][]string {
	if w.Python == nil {
		return nil
	}
	listed, _ := w.Python.Threads() // one is starting or ending, and the next look will do
	stacks := map[int][]string{}
	for _, t := range listed[:min(len(listed), maxThreads)] {
		var stack []string
		size := 0
		for _, raw := range w.Python.Walk(t.State, nil) {
			frame, ok := w.Python.Describe(raw)
			if !ok || size > maxStackText {
				break
			}
			if !frame.Hidden {
				stack = append(stack, frame.String())
				size += len(stack[len(stack)-1])
			}
		}
		if len(stack) > 0 {
			stacks[cmp.Or(pysample.OwnID(w.code.memory, t), t.NativeID)] = stack
		}
	}
	return stacks
}

// waitsInPython knows PyTorch's own waits, for a thread whose native frames could not be read.
func waitsInPython(stack []string) bool {
	if len(stack) == 0 {
		return false
	}
	innermost := text.ParseFrame(stack[0])
	return innermost.Function == "synchronize" && strings.Contains(innermost.File, "/torch/cuda/")
}
