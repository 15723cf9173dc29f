//go:build linux

package parallel

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A Kind is what goes wrong.
type Kind string

// The faults that slow a job. The first three hold up the host at the start of a step.
const (
	GC         Kind = "gc"         // a real collection, of a heap that was grown until it took Delay of CPU time
	DataLoader Kind = "dataloader" // a sleep under the DataLoader's __next__
	Sleep      Kind = "sleep"      // a sleep in the training loop
	Kernel     Kind = "kernel"     // one of the step's three launches of SlowKernel runs longer
	Link       Kind = "link"       // each collective of Rank's Comm runs longer, once all have arrived
	// Migration stalls one matrix product in each step on page faults, which Options.Machine reports
	// while they last. The rank is a hybrid that no hardware has: it runs on the CUDA simulator, and
	// loads ROCr only so that gtrace takes an interest in AMD's driver.
	Migration Kind = "migration"
)

// The faults that hang a job.
const (
	NeverArrives  Kind = "never-arrives"  // the rank blocks in read, under dataset.py
	Mismatch      Kind = "mismatch"       // it issues one AllGather on Comm in place of an AllReduce, and goes on
	NeverFinishes Kind = "never-finishes" // all ranks of its Comm issue an AllReduce that does not end
	Dies          Kind = "dies"           // it is killed, and the others live on
)

// SlowKernel is part of the name of the kernel that the fault Kernel slows.
const SlowKernel = "flash_fwd_kernel"

// Hangs reports whether the job never ends.
func (k Kind) Hangs() bool {
	return slices.Contains([]Kind{NeverArrives, Mismatch, NeverFinishes, Dies}, k)
}

// A Fault is planted on one rank.
type Fault struct {
	Kind Kind
	Rank int
	Comm string // "tp" (the default) or "dp", for Link, Mismatch and NeverFinishes
	// Step is the first with the fault, counting the warm-up. The default is the first after the gate,
	// or the third for a fault that hangs.
	Step  int
	Every int // steps from one strike to the next; default 1
	// Delay is 40 ms by default, 15 ms for Kernel and Migration, and 4 ms for Link. With Ahead, a host's delay reaches
	// the GPU only once it has used up a lead of some 100 ms.
	Delay time.Duration
}

func (f Fault) withDefaults(warmup int) Fault {
	if f.Kind.Hangs() {
		f.Step = cmp.Or(f.Step, warmup+2)
	}
	f.Step = cmp.Or(f.Step, warmup)
	f.Comm = cmp.Or(f.Comm, "tp")
	f.Every = cmp.Or(f.Every, 1)
	usual := map[Kind]time.Duration{Kernel: 15 * time.Millisecond, Migration: 15 * time.Millisecond, Link: 4 * time.Millisecond}
	f.Delay = cmp.Or(f.Delay, usual[f.Kind], 40*time.Millisecond)
	return f
}

// Line returns where a fault is planted, as in "dataset.py:18". It panics if the scripts have no such line.
func (k Kind) Line() string {
	scripts, _ := filepath.Glob(testbed.Testdata("parallel", "*.py"))
	for _, script := range scripts {
		text, _ := os.ReadFile(script)
		for i, line := range strings.Split(string(text), "\n") {
			if _, kinds, ok := strings.Cut(line, "# planted: "); ok && slices.Contains(strings.Split(kinds, ", "), string(k)) {
				return fmt.Sprintf("%s:%d", filepath.Base(script), i+1)
			}
		}
	}
	panic(fmt.Sprintf("no line of testdata/parallel plants %q", k))
}
