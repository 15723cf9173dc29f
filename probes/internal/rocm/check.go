//go:build linux

package rocm

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/text"
	"github.com/gtrace/gtrace/probes/internal/kfd"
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
				if kernels += len(object.Kernels()); object.Err != nil && !slices.Contains(notes, unreadableCode(object.Err)) {
					notes = append(notes, unreadableCode(object.Err))
				}
			}
			lines = append(lines, Line{"GPU code", fmt.Sprintf("%s with %s",
				text.Plural(uint64(len(objects)), "code object"), text.Plural(uint64(kernels), "kernel"))})
		}
	}
	if device, gpus, err := openDriver(sysfs, pid); err != nil {
		notes = append(notes, noDriver(err))
	} else {
		defer device.Close()
		line, more := tryGPUs(device, gpus)
		lines, notes = append(lines, line), append(notes, more...)
	}
	lines = append(lines, Line{"tracepoints", tracepoint.Describe(sysfs)})
	environment := environmentOf(pid)
	if slices.ContainsFunc(environment, bypassesROCr.MatchString) {
		notes = append(notes, record.NoteInfo{
			Message: "HIP rings its doorbells itself, so its kernels are not seen", Cure: "start the job without DEBUG_CLR_DIRECT_DOORBELL",
		})
	}
	if slices.ContainsFunc(environment, forcesProfiling.MatchString) {
		return append(lines, Line{"kernel times", "from the GPU's clock, since the job forces profiling, as GPU_FORCE_QUEUE_PROFILING=1 does"}), notes
	}
	return lines, append(notes, record.NoteInfo{
		Message: "the GPU times only those kernels that have a completion signal, which few of HIP's do, so the rest get estimates from the progress of their queue",
		Cure:    record.ForceProfiling,
	})
}

func tryGPUs(device *kfd.Device, gpus []kfd.GPU) (_ Line, notes []record.NoteInfo) {
	var clocks, streams uint64
	for _, gpu := range gpus {
		if _, _, err := device.Clock(gpu.ID); err != nil {
			notes = append(notes, record.NoteInfo{Message: fmt.Sprintf("the clock of GPU %v cannot be read: %v", gpu.Address, err)})
		} else {
			clocks++
		}
		if fd, err := device.Events(gpu.ID); err != nil {
			notes = append(notes, noEvents(fmt.Errorf("GPU %v: %w", gpu.Address, err)))
		} else {
			unix.Close(fd)
			streams++
		}
	}
	if clocks == streams {
		return Line{"KFD", "the clocks and events of " + text.Plural(clocks, "GPU")}, notes
	}
	return Line{"KFD", fmt.Sprintf("the clocks of %s, and the events of %d", text.Plural(clocks, "GPU"), streams)}, notes
}

var (
	forcesProfiling = regexp.MustCompile(`^(GPU|HIP)_FORCE_QUEUE_PROFILING=(1|true)$`)
	bypassesROCr    = regexp.MustCompile(`^DEBUG_CLR_DIRECT_DOORBELL=(1|true)$`)
)

func environmentOf(pid int) []string {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	environment, _ := process.Environ() // without it, the advice is for a job that has set nothing
	return environment
}
