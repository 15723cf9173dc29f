//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
)

// The GPUs of testdata/nvidia_smi.py.
const nvidiaWhole, nvidiaMIG, nvidiaShared = "0000:1b:00.0", "0000:9a:00.0", "0000:c1:00.0"

// An nvidiaHost is a made-up /sys, and a stand-in for nvidia-smi.
type nvidiaHost struct {
	madeUpTree
	bin string
	env []string
}

func newNVIDIAHost(t *testing.T, env ...string) nvidiaHost {
	const python = "/usr/bin/python3"
	must(t, testbed.Need(python, "python3"))
	h := nvidiaHost{madeUpTree: newTree(t), bin: t.TempDir(), env: env}
	for _, address := range []string{nvidiaWhole, nvidiaMIG, nvidiaShared} {
		h.addGPU(address, "0x10de", "0x2330", "nvidia")
	}
	script := append([]byte("#!"+python+" -IS\n"), contentOf(t, "testdata", "nvidia_smi.py")...)
	must(t, os.WriteFile(filepath.Join(h.bin, "nvidia-smi"), script, 0o755))
	putFile(t, h.bin, "log", nil)
	h.env = append(h.env, "PATH="+h.bin+":"+os.Getenv("PATH"), "SMI_LOG="+filepath.Join(h.bin, "log"),
		"SMI_OUTPUTS="+filepath.Join(testbed.Root(), "probes/internal/counters/nvidia/testdata"))
	return h
}

func (h nvidiaHost) withVGPUs() nvidiaHost {
	h.put("module/nvidia_vgpu_vfio", "version", "550.90.05")
	return h
}

func (h nvidiaHost) gtrace(arguments ...string) *exec.Cmd {
	command := gtraceIn(h.t.TempDir(), append(arguments, "--sysfs", h.root)...)
	command.Env = append(os.Environ(), h.env...)
	return command
}

// runs returns the pids of the stand-in's runs whose arguments have this text.
func (h nvidiaHost) runs(text string) (pids []int) {
	for line := range strings.Lines(string(contentOf(h.t, h.bin, "log"))) {
		if number, arguments, _ := strings.Cut(line, " "); strings.Contains(arguments, text) {
			pid, err := strconv.Atoi(number)
			must(h.t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

// stream reads counters until there are enough, and then sends a signal to gtrace's group, as a terminal would.
func (h nvidiaHost) stream(vgpu string, enough func(readings) bool, signal syscall.Signal) (all readings) {
	t := h.t
	t.Helper()
	command := h.gtrace("gpus", "--vgpu", vgpu, "--interval", "200ms", "-o", "jsonl=-")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := os.Create(filepath.Join(command.Dir, "out"))
	must(t, err)
	defer out.Close()
	command.Stdout = out
	must(t, command.Start())
	defer func() { _ = command.Process.Kill() }() // it should have ended
	pollUntil(t, "the counters have come", func() bool {
		text := string(contentOf(t, out.Name()))
		all = parseReadings(t, []byte(text[:strings.LastIndex(text, "\n")+1]))
		return enough(all)
	})
	must(t, syscall.Kill(-command.Process.Pid, signal))
	if err := command.Wait(); signal == syscall.SIGINT {
		must(t, err)
	}
	pollUntil(t, "no nvidia-smi is left", func() bool {
		for _, pid := range h.runs("") {
			if arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(arguments), h.bin) {
				return false
			}
		}
		return true
	})
	return all
}

func inHostPIDNamespace() bool {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace == "pid:[4026531836]"
}

func TestNVIDIAListsMIGInstancesAndVGPUs(t *testing.T) {
	var list struct {
		GPUs []struct {
			Address, Model string
			VGPUs          []struct{ ID, Alias, Kind, Type string }
		}
	}
	must(t, json.Unmarshal([]byte(runWell(t, newNVIDIAHost(t).withVGPUs().gtrace("gpus", "--json")).stdout), &list))
	want := "[{0000:1b:00.0 NVIDIA H100 80GB HBM3 []} {0000:9a:00.0 NVIDIA H100 80GB HBM3 [" +
		"{mig1.2.0 MIG-cccccccc-0000-5000-8000-000000000000 mig 1c.3g.40gb} " +
		"{mig1.2.1 MIG-cccccccc-0000-5000-8000-000000000001 mig 2c.3g.40gb} " +
		"{mig1.9.0 MIG-cccccccc-0000-5000-8000-000000000002 mig 1g.10gb}]} {0000:c1:00.0 NVIDIA A40 [" +
		"{3251630001 ffffffff-0000-4000-8000-000000000001 vgpu NVIDIA A40-12Q} " +
		"{3251630002 eeeeeeee-0000-4000-8000-000000000002 vgpu NVIDIA A40-12Q}]}]"
	if diff := cmp.Diff(want, fmt.Sprint(list.GPUs)); diff != "" {
		t.Error(diff)
	}
}

func TestNVIDIAStreamsEachValueOnceFromOneProcess(t *testing.T) {
	const mebibyte = 1 << 20
	h := newNVIDIAHost(t, "SMI_PIDS=4242").withVGPUs()
	all := h.stream("all", func(all readings) bool {
		return len(all.of("power", "global")) >= 8 && (len(all.of("memory_used", "")) > 0 || !inHostPIDNamespace())
	}, syscall.SIGINT)

	for _, c := range []struct {
		gpu, vgpu string
		want      map[string]float64
	}{
		{nvidiaShared, "global", map[string]float64{
			"gpu_busy": 68, "memory_busy": 22, "encoder_busy": 3, "decoder_busy": 0, "memory_used": 24576 * mebibyte,
			"memory_total": 46068 * mebibyte, "frequency": 1740, "memory_frequency": 7251, "temperature": 55,
		}},
		{nvidiaShared, "3251630002", map[string]float64{"gpu_busy": 7, "memory_used": 64 * mebibyte, "memory_total": 12288 * mebibyte}},
		{nvidiaMIG, "mig1.2.1", map[string]float64{"memory_used": 9000 * mebibyte, "memory_total": 40448 * mebibyte}},
	} {
		if diff := cmp.Diff(c.want, all.latest(c.gpu, c.vgpu, 0)); diff != "" {
			t.Errorf("%s of %s:\n%s", c.vgpu, c.gpu, diff)
		}
	}
	if got := all.latest(nvidiaWhole, "global", 0); got["power"] != 612.25 || got["throttle_sw_power_cap"] != 1 || got["throttle_hw_slowdown"] != 0 {
		t.Errorf("the whole GPU has %v", got)
	}
	if busy, given := all.latest(nvidiaMIG, "global", 0)["gpu_busy"]; given {
		t.Errorf("N/A became %v", busy)
	}
	if got := all.latest(nvidiaWhole, "", 4242); inHostPIDNamespace() && got["memory_used"] != 512*mebibyte {
		t.Errorf("the process has %v", got)
	}
	// The first GPU's memory counts the stand-in's turns.
	var last float64
	for _, r := range all.of("memory_used", "global") {
		if r.GPU != nvidiaWhole {
			continue
		} else if r.Value <= last {
			t.Errorf("%v follows %v", r.Value, last)
		}
		last = r.Value
	}
	if runs := h.runs("--query-gpu"); len(runs) != 1 {
		t.Errorf("the query ran as pids %v", runs)
	}
}

func TestNVIDIAsSilentChildrenEndWithAKilledGtrace(t *testing.T) {
	h := newNVIDIAHost(t)
	all := h.stream("MIG-cccccccc-0000-5000-8000-000000000002", func(all readings) bool {
		return len(all.of("memory_total", "mig1.9.0")) > 0 && (len(h.runs("--query-compute-apps")) > 0 || !inHostPIDNamespace())
	}, syscall.SIGKILL)
	if len(all.of("memory_total", "global"))+len(all.of("memory_total", "mig1.2.0"))+len(h.runs("vgpu")) > 0 {
		t.Errorf("more was read than was asked for: %v", all)
	}
}

func TestNVIDIAsWrappedChildrenEndWithAKilledGtrace(t *testing.T) {
	h := newNVIDIAHost(t)
	path := filepath.Join(h.bin, "nvidia-smi")
	must(t, os.Rename(path, path+".real"))
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n\"$0.real\" \"$@\"\nexit $?"), 0o755))
	h.stream("global", func(all readings) bool { return len(all.of("power", "global")) > 0 }, syscall.SIGKILL)
}

func TestNVIDIADriversMayLackFields(t *testing.T) {
	for _, unknown := range []string{"clocks_event|coder|mig", "clocks_throttle"} {
		h := newNVIDIAHost(t, "SMI_UNKNOWN="+unknown)
		all := h.stream("global", func(all readings) bool { return len(all.of("throttle_sync_boost", "global")) >= 2 }, syscall.SIGINT)
		if got := all.latest(nvidiaWhole, "global", 0); got["gpu_busy"] != 97 || got["throttle_sw_power_cap"] != 1 {
			t.Errorf("without %s: %v", unknown, got)
		}
	}
}

func TestNVIDIASaysWhyItHasNoCounters(t *testing.T) {
	h := newNVIDIAHost(t)
	command := h.gtrace("gpus")
	command.Dir, command.Env = h.bin, append(command.Env, "PATH=.")
	r := runWell(t, command)
	wantPhrases(t, r.stdout+r.stderr, nvidiaWhole, "nvidia-smi is not in PATH", "install it")

	putFile(t, h.bin, "nvidia-smi", []byte("#!/bin/sh\nprintf 'Failed to initialize NVML: \\033[2JDriver/library version mismatch\\n'; exit 18"))
	r = runWell(t, h.gtrace("gpus"))
	if wantPhrases(t, r.stderr, "status 18", "version mismatch"); strings.Contains(r.stderr, "\x1b") || strings.Count(r.stderr, "\n") != 1 {
		t.Errorf("want one line of plain text, got %q", r.stderr)
	}
}

func TestNVIDIAsChildrenAreNotTracedWithACommand(t *testing.T) {
	testbed.RequireRoot(t)
	h := newNVIDIAHost(t, "SMI_LIBRARY="+caseFile(t, "libcuda.so.1"), "SMI_PIDS=4242")
	command := h.gtrace("-o", captureFile, "-o", eventsFile, "--counters", "100ms")
	command.Args = append(command.Args, "--", caseFile(t, "job"), loadTinyDriver(t))
	p := wirePuppet(t, command)
	tr := startTraceWith(t, command)
	t.Cleanup(p.killGroup)
	p.awaitStart()
	pollUntil(t, "every query has answered", func() bool {
		jsonl := run(t, gtraceIn("", "export", "-o", "jsonl=-", tr.path(captureFile))).stdout
		return len(parseReadings(t, []byte(jsonl)).of("memory_total", "mig1.9.0")) > 0
	})
	p.orders.Close()
	must(t, tr.Wait())
	for _, r := range parseReadings(t, contentOf(t, tr.path(eventsFile))) {
		if r.PID != 0 && r.PID != p.pid {
			t.Fatalf("the job is pid %d, but the trace has %+v", p.pid, r)
		}
	}
}
