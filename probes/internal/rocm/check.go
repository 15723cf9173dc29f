//go:build linux

package rocm

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/text"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/tracepoint"
)

// A Line is one thing that gtrace check says of a process.
type Line struct{ Label, Text string }

// Check says what a trace would see of a process that has ROCr, and what not. It starts nothing.
func Check(sysfs string, pid int, addresses *space.Space, module space.Module) (lines []Line, notes []record.NoteInfo) {
	runtime, notes := openRuntime(addresses, module)
	if runtime.code != nil {
		if objects, _, err := runtime.code.Refresh(); err != nil {
			notes = append(notes, noCodeObjects(err.Error())...)
		} else {
			kernels := 0
			for _, object := range objects {
				kernels += len(object.Kernels())
			}
			lines = append(lines, Line{"GPU code", fmt.Sprintf("%s with %s",
				text.Plural(uint64(len(objects)), "code object"), text.Plural(uint64(kernels), "kernel"))})
		}
	}
	if device, gpus, err := openDriver(sysfs, pid); err != nil {
		notes = append(notes, noDriver(err))
	} else {
		device.Close()
		lines = append(lines, Line{"KFD", "the clocks and events of " + text.Plural(uint64(len(gpus)), "GPU")})
	}
	lines = append(lines, Line{"tracepoints", tracepoint.Describe(sysfs)})
	if profilesEveryKernel(pid) {
		return append(lines, Line{"kernel times", "from the GPU's clock, since the job forces profiling, as GPU_FORCE_QUEUE_PROFILING=1 does"}), notes
	}
	return lines, append(notes, record.NoteInfo{
		Message: "the GPU times only those kernels that have a completion signal, which few of HIP's do, so the rest get estimates from the progress of their queue",
		Cure:    record.ForceProfiling,
	})
}

var forcesProfiling = regexp.MustCompile(`^(GPU|HIP)_FORCE_QUEUE_PROFILING=(1|true)$`)

func profilesEveryKernel(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	environment, _ := process.Environ() // without it, the advice is merely not needed
	return slices.ContainsFunc(environment, forcesProfiling.MatchString)
}
