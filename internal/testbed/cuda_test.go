package testbed

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func exportsOf(t *testing.T, path string) map[string]uint64 {
	t.Helper()
	file := must(elf.Open(path))(t)
	defer file.Close()
	exports := map[string]uint64{}
	for _, symbol := range must(file.DynamicSymbols())(t) {
		if symbol.Section != elf.SHN_UNDEF {
			exports[symbol.Name] = symbol.Value
		}
	}
	return exports
}

func TestDriverLooksLikeNVIDIAs(t *testing.T) {
	path := filepath.Join(must(Simulator())(t), "libcuda.so.1")
	genuine := exportsOf(t, must(RealDriver())(t))
	nameAt := map[uint64]string{}
	for name, address := range exportsOf(t, path) {
		if _, ok := genuine[name]; !ok {
			t.Errorf("NVIDIA's driver does not export %s", name)
		}
		if other, taken := nameAt[address]; taken {
			t.Errorf("%s and %s are one function", name, other)
		}
		nameAt[address] = name
	}
	if must(elf.Open(path))(t).Section(".symtab") != nil {
		t.Error("the driver is not stripped")
	}
	if mode := must(os.Stat(path))(t).Mode(); mode != 0o644 {
		t.Errorf("the driver has mode %v", mode)
	}
}

func TestPrivateRuntimeNamesNoCUDAFunction(t *testing.T) {
	exports := exportsOf(t, filepath.Join(must(Simulator())(t), "libsim-runtime.so"))
	if len(exports) != 1 || exports["redirect_static_runtime"] == 0 {
		t.Errorf("exports = %v", exports)
	}
}

func TestEachLaunchRunsOnceOnItsStream(t *testing.T) {
	_, ranks := finished(t, Options{Workload: CUDA, Ranks: 1})
	truth := ranks[0]
	kernels := filter(truth.Device, func(work DeviceWork) bool { return work.Kind == KindKernel })
	for _, call := range truth.Of(KindKernel) {
		if call.Captured {
			continue
		}
		i := slices.IndexFunc(kernels, func(work DeviceWork) bool {
			return call.Before <= work.Submit && work.Submit <= call.After && !work.Replayed &&
				work.Name == call.Mangled && work.Stream == call.DeviceStream() &&
				work.Grid == call.Grid && work.Block == call.Block
		})
		if i < 0 {
			t.Fatalf("%s of %q did not run", call.API, call.Name)
		}
		if ran := time.Duration(kernels[i].End - kernels[i].Start); ran < 100*time.Microsecond {
			t.Errorf("%q ran for %v, which is less than any scripted time", call.Name, ran)
		}
		kernels = slices.Delete(kernels, i, i+1)
	}
	eager := slices.ContainsFunc(kernels, func(work DeviceWork) bool { return !work.Replayed })
	if want := 3 * len(truth.Of(KindGraphLaunch)); eager || len(kernels) != want {
		t.Errorf("%d kernels are left, want %d, all from graphs", len(kernels), want)
	}
}

func TestContextWaitCoversAllStreams(t *testing.T) {
	_, ranks := finished(t, Options{Workload: CUDA, Ranks: 1})
	waits := filter(ranks[0].Of(KindWait), func(call Call) bool {
		return strings.HasPrefix(call.API, "cuCtxSynchronize") || call.API == "cudaDeviceSynchronize"
	})
	if apis := apisOf(waits); len(apis) != 3 {
		t.Fatalf("context waits = %v, want three", apis)
	}
	// Another thread's work is certain to be queued only once its launch has returned.
	for _, launch := range ranks[0].Of(KindKernel) {
		for _, work := range ranks[0].Device {
			if work.Name != launch.Mangled || work.Stream != launch.DeviceStream() ||
				work.Submit < launch.Before || work.Submit > launch.After || work.Replayed {
				continue
			}
			for _, wait := range waits {
				if launch.After < wait.Before && wait.After < work.End {
					t.Fatalf("%s returned before %q ended", wait.API, work.Name)
				}
			}
		}
	}
}

func TestHostileNamesSurviveTheLog(t *testing.T) {
	_, ranks := finished(t, Options{Workload: CUDA, Ranks: 1, Steps: 1})
	for _, kind := range []Kind{KindKernel, KindRangePush} {
		if !slices.ContainsFunc(ranks[0].Of(kind), func(call Call) bool {
			return strings.HasPrefix(call.Name, `=1+2,"`) && strings.Contains(call.Name, "\x1b") && !utf8.ValidString(call.Name)
		}) {
			t.Errorf("no %s has the hostile name", kind)
		}
	}
}

func TestStubsHaveTheSymbolsThatTheLogClaims(t *testing.T) {
	job, ranks := finished(t, Options{Workload: CUDA, Ranks: 1, Steps: 1})
	symbols := must(must(elf.Open(job.program))(t).Symbols())(t)
	has := func(part string) bool {
		return slices.ContainsFunc(symbols, func(symbol elf.Symbol) bool { return strings.Contains(symbol.Name, part) })
	}
	for _, call := range ranks[0].Of(KindKernel) {
		if call.Naming == ByStub && !has(call.Mangled) {
			t.Fatalf("the job has no symbol %s", call.Mangled)
		}
	}
	if has("stub_without_symbol") {
		t.Error("the stub that must have no symbol has one")
	}
}
