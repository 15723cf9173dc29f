package agentlib

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A host is testdata/host.c, which runs under the loader and libraries of glibc 2.28.
type host struct {
	sysroot string
	command []string
}

func newHost(t *testing.T) host {
	t.Helper()
	sysroot, err := testbed.OldGlibc("x86_64")
	must(t, err)
	must(t, testbed.Need("gcc", "gcc", "libc6-dev"))
	dir := t.TempDir()
	library, err := Install(dir)
	must(t, err)
	file, err := elf.Open(library)
	must(t, err)
	defer file.Close()
	h, program := host{sysroot: sysroot}, filepath.Join(dir, "host")
	h.compile(t, program, "-I../../agent", "testdata/host.c", "-ldl", "-lpthread")
	h.command = []string{filepath.Join(sysroot, "lib64/ld-linux-x86-64.so.2"), "--inhibit-cache", "--library-path",
		filepath.Join(sysroot, "lib64"), program, library, fmt.Sprint(sites(t, file)["gtrace:report"].semaphore)}
	return h
}

func (h host) compile(t *testing.T, output string, arguments ...string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(output), 0o755))
	libraries := filepath.Join(h.sysroot, "usr/lib64")
	must(t, testbed.Run(exec.Command("gcc", append([]string{"-D_GNU_SOURCE", "-Wall", "-Werror", "--sysroot=" + h.sysroot,
		"-B" + libraries, "-L" + libraries, "-o", output}, arguments...)...)))
}

// play takes a step on each line, followed by " -> " and what it prints, if it prints anything. The
// agent must add nothing to either output.
func (h host) play(t *testing.T, script string) {
	t.Helper()
	command, want := exec.Command(h.command[0], h.command[1:]...), ""
	for line := range strings.Lines(strings.TrimSpace(script)) {
		step, printed, _ := strings.Cut(strings.TrimSpace(line), " -> ")
		command.Args, want = append(command.Args, step), want+" "+printed
	}
	got, err := command.CombinedOutput()
	if diff := cmp.Diff(strings.Fields(want), strings.Fields(string(got))); diff != "" || err != nil {
		t.Errorf("%v; output (-want +got):\n%s", err, diff)
	}
}

func TestAgentOnGlibc228(t *testing.T) {
	h := newHost(t)
	for name, script := range map[string]string{
		// All but SIGKILL, SIGSTOP and the two that glibc keeps for itself are blocked.
		"one thread starts, on request, and takes no signal": `
			threads
			start -> start=0
			start -> start=0
			inject
			wake
			threads -> Name: gtrace-agent SigBlk: fffffffe7ffbfeff`,
		"it follows the semaphore, and outlives dlclose": `
			init a v6 copy 0
			close
			plan a -> group=0 task=0 channel=0
			wake
			round
			masks -> masks=0x647,0
			cupti -> cupti=6 detail=0
			plan a -> group=0 task=1 channel=1
			sleep
			masks -> masks=0x604,0
			cupti -> cupti=0 detail=0
			plan a -> group=0 task=0 channel=0
			wake
			plan a -> group=0 task=1 channel=1`,
		"a job that is traced from its start does not wait for the thread": `
			raise
			init a v5 copy 0
			plan a -> group=0 task=1 channel=1
			state -> running=1 awake=1 communicators=1`,
		"only NCCL 2.27 gets a group, and gets it asleep too": `
			init a v4 copy 0
			plan a -> group=1 task=0 channel=0
			wake
			plan a -> group=1 task=0 channel=0
			plan a -> group=1 task=1 channel=1`,
		"NCCL 2.27 may be in a capture until a plan runs": `
			init a v4 copy 0
			wake
			plan a -> group=1 task=1 channel=1
			sleep
			masks -> masks=0x47,0
			plan a -> group=1 task=0 channel=0
			masks -> masks=0x6,0`,
		"another thread's call does not end a capture": `
			init a v6 copy 0
			init b v6 copy 0
			wake
			capture a
			sleep
			elsewhere call b
			plan b -> group=0 task=0 channel=0
			masks -> masks=0x647,0`,
		"another communicator's plan does not end a group of sends": `
			init a v6 copy 0
			init b v6 copy 0
			wake
			begin a send on a
			sleep
			plan b -> group=0 task=0 channel=0
			masks -> masks=0x647,0
			plan a -> group=0 task=0 channel=0
			masks -> masks=0x604,0`,
		"broadcasts from several roots turn the timers off only in one group": `
			init a v6 copy 0
			wake
			broadcast a from 0
			group a
			broadcast a from 1
			broadcast a from 1
			masks -> masks=0x647,0
			broadcast a from 0
			masks -> masks=0x607,0`,
		"the mask of a copy of NCCL is let go with its last communicator": `
			init a v6 copy 0
			init b v6 copy 0
			init c v6 copy 1
			wake
			finalize a
			masks -> masks=0x647,0x647
			finalize b
			masks -> masks=0,0x647
			scribble 0
			sleep
			masks -> masks=0xbad,0x604
			state -> running=1 awake=0 communicators=1`,
		"a graph keeps the timers of its NCCL off, unless they have been on since its capture": `
			init a v6 copy 0
			init b v6 copy 0
			init c v6 copy 1
			capture a
			call a
			wake
			capture c
			call b
			masks -> masks=0x607,0x647
			sleep
			wake
			masks -> masks=0x607,0x607
			drifted -> drifted=2
			finalize a
			masks -> masks=0x647,0x607`,
		"a call beside a graph turns the timers off": `
			init a v6 copy 0
			wake
			capture a
			masks -> masks=0x647,0
			call a
			masks -> masks=0x607,0`,
		"NCCL 2.27 shows a graph by its sequence numbers": `
			init a v4 copy 0
			plan a -> group=1 task=0 channel=0
			drifted -> drifted=0
			unnumbered plan a -> group=1 task=0 channel=0
			wake
			masks -> masks=0x6,0
			plan a -> group=1 task=0 channel=0`,
		"the timers do not change in a capture": `
			init a v5 copy 0
			wake
			capture a
			sleep
			plan a -> group=0 task=0 channel=0
			masks -> masks=0x647,0
			call a
			masks -> masks=0x604,0`,
		"with sends, the timers change only between groups": `
			init a v4 copy 0
			send a to 1
			wake
			masks -> masks=0x6,0
			plan a -> group=1 task=0 channel=0
			plan a -> group=1 task=1 channel=1
			sleep
			masks -> masks=0x47,0
			plan a -> group=1 task=0 channel=0
			masks -> masks=0x6,0`,
		"from NCCL 2.31 the timers stay off, even in a job that is traced from its start": `
			raise
			init a v7 copy 0
			init b v6 copy 1
			plan a -> group=0 task=0 channel=0
			masks -> masks=0x7,0x647
			drifted -> drifted=1
			sleep
			masks -> masks=0,0x604`,
		"a send to oneself turns the timers off": `
			init b v6 copy 1
			init a v4 copy 0
			wake
			send a to 1
			plan a -> group=1 task=1 channel=1
			send a to 0
			masks -> masks=0x7,0x647`,
		// 2,080 KiB are 31 parts of 68 KiB or less.
		"so does a send that has nothing for its last channel": `
			init a v5 copy 0
			init b v5 copy 1
			send a 1048576 of ncclBfloat16 over 32
			send a 1064960 of ncclBfloat16 over 16
			send a 4097 of Unknown over 2
			send a 0 of ncclInt8 over 1
			drifted -> drifted=0
			send a 1064960 of ncclBfloat16 over 32
			drifted -> drifted=1
			send b 4096 of ncclFloat8e4m3 over 2
			drifted -> drifted=2`,
		"the child of a fork starts afresh": `
			init a v6 copy 0
			wake
			fork
			state -> running=0 awake=0 communicators=0
			plan a -> group=0 task=0 channel=0
			finalize a
			init b v6 copy 1
			state -> running=1 awake=1 communicators=1
			sleep`,
	} {
		t.Run(name, func(t *testing.T) { h.play(t, script) })
	}
}

// With no GPU, NVIDIA's CUPTI refuses the subscription. To get that far the agent has to accept its
// version and find every function.
func TestBacksOffFromRealCUPTIWithNoGPU(t *testing.T) {
	h := newHost(t)
	driver, err := testbed.RealDriver()
	must(t, err)
	for version, result := range map[string]int{"12.1.105": 15, "13.2.23": 999} {
		prefix, err := testbed.Conda("cupti-"+version, "cuda-cupti="+version)
		must(t, err)
		library := filepath.Join(prefix, "lib/libcupti.so."+version[:2])
		// These libraries may need more of the machine's own than the old system root has.
		native := host{command: h.command[4:]}
		native.play(t, fmt.Sprintf("load %s\nload %s\nraise\ninject\nround\ncupti -> cupti=5 detail=%d\nsleep", driver, library, result))
		native.play(t, "load "+library+"\nraise\ninject\ncupti -> cupti=6 detail=0")
	}
}

// The libcupti here gives an unknown version, which shows in the state that it was found.
func TestFindsCUPTIFromTheRuntime(t *testing.T) {
	h := newHost(t)
	dir := t.TempDir()
	library := func(path, source string) string {
		path = filepath.Join(dir, path)
		must(t, os.WriteFile(filepath.Join(dir, "source.c"), []byte(source), 0o644))
		h.compile(t, path, "-shared", "-fPIC", "-Wl,-soname,"+filepath.Base(path), filepath.Join(dir, "source.c"))
		return path
	}
	driver := library("libcuda.so.1", "int cuDriverGetVersion(int *v) { *v = 12080; return 0; }"+
		"int cuDeviceGetCount(int *n) { *n = 1; return 0; }")
	for _, c := range []struct{ runtime, cupti, want string }{
		{"conda/lib", "conda/lib/libcupti.so.12", "cupti=3 detail=17"},
		{"nvidia/cuda_runtime/lib", "nvidia/cuda_cupti/lib/libcupti.so.12", "cupti=3 detail=17"},
		{"cuda/targets/x86_64-linux/lib", "cuda/extras/CUPTI/lib64/libcupti.so.12", "cupti=3 detail=17"},
		{"newer/lib", "newer/lib/libcupti.so.13", "cupti=2 detail=0"},
	} {
		runtime := library(c.runtime+"/libcudart.so.12", "")
		library(c.cupti, "int cuptiGetVersion(unsigned *v) { *v = 17; return 0; }")
		h.play(t, fmt.Sprintf("load %s\nload %s\nstart -> start=0\nwake\ncupti -> %s", driver, runtime, c.want))
	}
}
