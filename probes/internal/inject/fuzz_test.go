//go:build linux && amd64

package inject

import (
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
	"github.com/gtrace/gtrace/probes/internal/cfi"
)

// FuzzLoadedLibrary has a file in place of a process's memory.
func FuzzLoadedLibrary(f *testing.F) {
	const start, madeUp = 0x10000, `int g(void); int munmap(void) { return g() + 1; } int sleep(void) { return g(); }`
	file := fuzzing.NewFile(f)
	load := func(t testing.TB, image []byte) (*layout, *module) {
		l := &layout{
			process: &process{memory: file.With(t, append(make([]byte, start), image...))},
			modules: map[uint64]*module{}, pages: map[uint64][]byte{},
			mappings: []mapping{{start: start, end: 2 * start, header: start, path: "libc.so.6", isCode: true}},
		}
		return l, l.moduleAt(start)
	}
	for _, hash := range []string{"gnu", "sysv"} {
		seed := fuzzing.Library(f, madeUp, "-O2", "-s", "-Wl,--hash-style="+hash)
		if _, m := load(f, seed); m == nil || !m.exports("munmap") {
			f.Fatalf("with the %s hash, munmap is not found", hash)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		fuzzing.LimitMemory(t, 512)
		l, m := load(t, image)
		if m == nil {
			return
		}
		c := &glibc{harmless: map[uint64]bool{}}
		_ = c.calls.find([]*module{m})
		_ = c.gadgets.find(l.process, l.mappings)
		for _, address := range append(m.functions("munmap"), m.functions("sleep")...) {
			c.addHarmless(m, address)
			var registers cfi.Registers
			registers.Set(cfi.PC, address)
			registers.Set(cfi.SP, start)
			_, _ = l.unwind(registers)
		}
	})
}

func FuzzSeccompFilter(f *testing.F) {
	seed, _ := binary.Append(nil, binary.LittleEndian, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CLONE, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	})
	f.Add(seed, true)
	f.Fuzz(func(_ *testing.T, program []byte, mustSucceed bool) {
		filter := make([]unix.SockFilter, len(program)/8)
		_, _ = binary.Decode(program, binary.LittleEndian, filter)
		tolerates(filter, unix.SYS_CLONE, mustSucceed)
	})
}

func FuzzThreadFiles(f *testing.F) {
	f.Add("Name:\tpython\nState:\tS (sleeping)\nTracerPid:\t0\nSeccomp:\t2\nx86_Thread_features:\tshstk\n")
	f.Add("202 0x7f00 0x80 0x0 0x0 0x0 0x0 0x7ffc0000 0x7f001234\n")
	f.Fuzz(func(_ *testing.T, text string) {
		_ = status(text).check()
		status(text).hasShadowStack()
		parseCall(text)
	})
}
