package library

import (
	"bytes"
	"debug/elf"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/cuda"
	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func recognise(t *testing.T, path string, table *probe.Table) *Library {
	t.Helper()
	file := must(os.Open(path))
	defer file.Close()
	for _, l := range must(Recognise(file)) {
		if l.Table == table {
			return l
		}
	}
	t.Fatalf("no %s in %s", table.Name, path)
	return nil
}

func find(l *Library, symbol string) (Probe, bool) {
	i := slices.IndexFunc(l.Probes, func(p Probe) bool { return p.Symbol == symbol })
	if i < 0 {
		return Probe{}, false
	}
	return l.Probes[i], true
}

func TestEveryCallIsInNVIDIAsDriverAndCheapToProbe(t *testing.T) {
	l := recognise(t, must(testbed.RealDriver()), &cuda.Driver)
	for _, call := range cuda.Driver.Calls {
		if p, ok := find(l, call.Symbol); !ok || p.Site.Stepped {
			t.Errorf("%s: found %v, site %+v", call.Symbol, ok, p.Site)
		}
	}
	if l.MayForward {
		t.Error("the driver is taken for a shim")
	}
}

func TestAccessorsAgreeWithDWARFOnEveryNCCL(t *testing.T) {
	testbed.EachNCCL(t, func(t *testing.T, build testbed.NCCL) {
		full, stripped := recognise(t, build.Path, &nccl.Table), recognise(t, must(build.Stripped()).Path, &nccl.Table)
		if !strings.HasPrefix(stripped.Detail, "NCCL "+build.Version+",") || !strings.Contains(full.Detail, "debug information") {
			t.Errorf("details: %q and %q", full.Detail, stripped.Detail)
		}
		fromDWARF, _ := find(full, "ncclAllReduce")
		fromCode, _ := find(stripped, "ncclAllReduce")
		for _, field := range []record.Field{record.CommHash, record.CommRank, record.CommRanks, record.CommDevice} {
			want, got := fromDWARF.Entry.Fields[field], fromCode.Entry.Fields[field]
			if got != want || want.Exists != (field != record.CommHash || build.AtLeast(18)) {
				t.Errorf("field %d: %+v from the code, %+v from DWARF", field, got, want)
			}
		}
		for _, p := range full.Probes {
			if p.Site.Stepped && p.Return == nil {
				t.Errorf("%s is single-stepped", p.Symbol)
			}
		}
	})
}

// withoutKernels copies the default libnccl but for its GPU code, which is most of it.
func withoutKernels(t *testing.T) (copied *os.File, original *elf.File) {
	original = must(elf.Open(must(testbed.InstallNCCL(testbed.DefaultNCCL)).Path))
	t.Cleanup(func() { original.Close() })
	content := must(os.ReadFile(must(testbed.InstallNCCL(testbed.DefaultNCCL)).Path))
	copied = must(os.Create(filepath.Join(t.TempDir(), "lib.so")))
	t.Cleanup(func() { copied.Close() })
	kernels := original.Section(".nv_fatbin")
	must(copied.WriteAt(content[:kernels.Offset], 0))
	must(copied.WriteAt(content[kernels.Offset+kernels.Size:], int64(kernels.Offset+kernels.Size)))
	return copied, original
}

func TestDWARFThatDisagreesWithTheCodeIsNotUsed(t *testing.T) {
	file, original := withoutKernels(t)
	// In this build ncclComm.rank is at 0x1046d8.
	info := original.Section(".debug_info")
	must(file.WriteAt(bytes.ReplaceAll(must(info.Data()), []byte{0xd8, 0x46, 0x10, 0}, []byte{0xe8, 0x46, 0x10, 0}), int64(info.Offset)))

	l := recognise(t, file.Name(), &nccl.Table)
	p, _ := find(l, "ncclAllReduce")
	if _, hop := p.Entry.Fields[record.CommRank].Split(); hop.Offset != 0x1046d8 {
		t.Errorf("the rank is read at %#x", hop.Offset)
	}
	if len(l.Notes) != 1 || !strings.Contains(l.Notes[0].Message, "disagrees") {
		t.Errorf("notes: %+v", l.Notes)
	}
}

func TestCorruptDebugInformationStillLeavesTheRank(t *testing.T) {
	file, original := withoutKernels(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{".debug_str", ".debug_info", ".debug_abbrev"} {
		section := original.Section(name)
		for range 5 {
			for range 500 {
				must(file.WriteAt([]byte{byte(random.Uint32())}, int64(section.Offset+random.Uint64N(section.Size))))
			}
			p, _ := find(recognise(t, file.Name(), &nccl.Table), "ncclAllReduce")
			if _, hop := p.Entry.Fields[record.CommRank].Split(); hop.Offset != 0x1046d8 {
				t.Fatalf("with %s corrupt, the rank is read at %#x", name, hop.Offset)
			}
		}
	}
}
