package nccl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/decode/internal/cuda"
)

// guessPlan stands in for the Plan record that a stripped library cannot give. NCCL launches on the
// caller's stream, though old releases use one of their own, and on the caller's thread, though a
// non-blocking communicator uses one of its own.
func (d *Decoder) guessPlan(l cuda.Launch) *plan {
	if !l.ByNCCL || l.Stream.Capturing() {
		return nil
	}
	ready := slices.DeleteFunc(slices.Clone(d.calls), func(c *call) bool { return !c.ready })
	if len(ready) == 0 {
		return nil
	}
	clues := func(c *call) (score int) {
		if c.stream == l.Stream {
			score += 2
		}
		if c.thread == l.Thread {
			score++
		}
		return score
	}
	best := slices.MaxFunc(ready, func(a, b *call) int { return cmp.Or(clues(a)-clues(b), cmp.Compare(a.issue, b.issue)) })
	// With neither clue, the launch is linked only if it can be no other communicator's.
	if clues(best) == 0 && slices.ContainsFunc(ready, func(c *call) bool { return c.comm != best.comm && !c.empty() }) {
		return nil
	}
	// RCCL makes no plan for a call that MSCCL runs.
	return &plan{comm: best.comm, issue: d.latestIssue(best.comm), guessed: true, oneCall: strings.Contains(l.Kernel.Name, "mscclKernel")}
}
