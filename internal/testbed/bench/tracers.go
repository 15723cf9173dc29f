//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A trace is a gtrace with its default flags, in a folder of its own.
type trace struct{ *testbed.Tracer }

func (s suite) trace(pid int, flags ...string) trace {
	return startTrace(exec.Command(s.gtrace, append(flags, "-p", strconv.Itoa(pid))...))
}

func startTrace(command *exec.Cmd) trace {
	command.Dir = must(os.MkdirTemp("", "gtrace-bench-"))
	return trace{must(testbed.StartTracer(command))}
}

func (t trace) capture() string { return must(filepath.Glob(filepath.Join(t.Dir, "*.gtrace")))[0] }

func (t trace) remove() {
	t.Kill()
	os.RemoveAll(t.Dir)
}

func peakMegabytes(state *os.ProcessState) float64 {
	return float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

// attachEmpty puts an empty program on a function's entry, in the same way that gtrace attaches.
func attachEmpty(pid int, path, symbol string) link.Link {
	spec := &ebpf.ProgramSpec{Type: ebpf.Kprobe, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}}
	multi := features.HaveBPFLinkUprobeMulti() == nil
	if multi {
		spec.AttachType = ebpf.AttachTraceUprobeMulti
	}
	program := must(ebpf.NewProgram(spec))
	defer program.Close()
	file := must(link.OpenExecutable(path))
	if multi {
		return must(file.UprobeMulti([]string{symbol}, program, &link.UprobeMultiOptions{PID: uint32(pid)}))
	}
	return must(file.Uprobe(symbol, program, &link.UprobeOptions{PID: pid}))
}

// startBpftrace has bpftrace print the fields of gtrace's launch record. It returns once the calls
// have slowed down, since bpftrace says that it is attaching and never that it has.
func startBpftrace(bench *testbed.Bench, driver string, untraced float64) (stop func()) {
	check(testbed.Need("bpftrace", "bpftrace"))
	script := "uprobe:" + driver + `:cuLaunchKernel {
		printf("%llu %d %lx %lx %u %u %u %u %u %u %lx\n", nsecs, tid, arg0, *(uint64 *)reg("sp"),
			arg1, arg2, arg3, arg4, arg5, sarg0, sarg2) }`
	command := exec.Command("bpftrace", "-p", strconv.Itoa(bench.PID), "-o", os.DevNull, "-e", script)
	check(command.Start())
	stop = func() {
		_ = command.Process.Kill() // it may have ended
		_ = command.Wait()
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if fastest(bench, testbed.LaunchLoop, 1000, 3) > 10*untraced {
			return stop
		}
	}
	stop()
	panic(errors.New("bpftrace did not attach"))
}
