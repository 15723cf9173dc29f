package agentlib

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var probeNames = []string{"call", "channels", "memset_call", "name", "report", "task", "works"}

type processor struct {
	name      string
	nop       []byte
	registers []string
	pageSize  uint64
}

func eachObject(t *testing.T, test func(*testing.T, processor, *elf.File)) {
	for _, p := range []processor{
		{"amd64", []byte{0x90}, []string{"8@%rdi", "8@%rsi"}, 4 << 10},
		{"arm64", []byte{0x1f, 0x20, 0x03, 0xd5}, []string{"8@x0", "8@x1"}, 64 << 10},
	} {
		t.Run(p.name, func(t *testing.T) {
			file, err := elf.Open("agent_" + p.name + ".so")
			must(t, err)
			defer file.Close()
			test(t, p, file)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exports(t *testing.T, file *elf.File) map[string]uint64 {
	t.Helper()
	symbols, err := file.DynamicSymbols()
	must(t, err)
	addresses := map[string]uint64{}
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF {
			addresses[symbol.Name] = symbol.Value
		}
	}
	return addresses
}

type site struct {
	address, semaphore uint64
	arguments          string
}

// sites returns the USDT sites by "provider:name".
func sites(t *testing.T, file *elf.File) map[string]site {
	t.Helper()
	notes, err := file.Section(".note.stapsdt").Data()
	must(t, err)
	const header = 12 + len("stapsdt\x00")
	all := map[string]site{}
	for len(notes) > 0 {
		size := int(binary.LittleEndian.Uint32(notes[4:]))
		note := notes[header:][:size]
		words := strings.Split(string(note[24:]), "\x00")
		all[words[0]+":"+words[1]] = site{binary.LittleEndian.Uint64(note), binary.LittleEndian.Uint64(note[16:]), words[2]}
		notes = notes[header+(size+3)&^3:]
	}
	return all
}

func TestExportsAreTheContract(t *testing.T) {
	want := []string{"InitializeInjection", "gtrace_agent_state", "gtrace_start",
		"ncclProfiler_v4", "ncclProfiler_v5", "ncclProfiler_v6", "ncclProfiler_v7"}
	for _, name := range probeNames {
		want = append(want, "gtrace_"+name)
	}
	slices.Sort(want)
	eachObject(t, func(t *testing.T, _ processor, file *elf.File) {
		var got []string
		for name := range exports(t, file) {
			got = append(got, name)
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("exports (-want +got):\n%s", diff)
		}
	})
}

func TestNeedsOnlyGlibc228(t *testing.T) {
	eachObject(t, func(t *testing.T, _ processor, file *elf.File) {
		imports, err := file.ImportedSymbols()
		must(t, err)
		for _, symbol := range imports {
			var minor int
			if _, err := fmt.Sscanf(symbol.Version, "GLIBC_2.%d", &minor); err != nil || minor > 28 {
				t.Errorf("it needs %s@%s", symbol.Name, symbol.Version)
			}
		}
		libraries, err := file.ImportedLibraries()
		must(t, err)
		for _, library := range libraries {
			if !slices.Contains([]string{"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-aarch64.so.1"}, library) {
				t.Errorf("it needs %s", library)
			}
		}
	})
}

func TestLoadingRunsNoCode(t *testing.T) {
	eachObject(t, func(t *testing.T, _ processor, file *elf.File) {
		for _, tag := range []elf.DynTag{elf.DT_INIT, elf.DT_INIT_ARRAY, elf.DT_FINI, elf.DT_FINI_ARRAY} {
			if values, _ := file.DynValue(tag); len(values) > 0 {
				t.Errorf("it has %v", tag)
			}
		}
		if soname, _ := file.DynString(elf.DT_SONAME); !slices.Equal(soname, []string{Name}) {
			t.Errorf("its soname is %q", soname)
		}
	})
}

func TestEachProbeStartsWithItsUSDTSite(t *testing.T) {
	eachObject(t, func(t *testing.T, p processor, file *elf.File) {
		functions, sites, text := exports(t, file), sites(t, file), file.Section(".text")
		code, err := text.Data()
		must(t, err)
		for _, name := range probeNames {
			got, want := sites["gtrace:"+name], site{address: functions["gtrace_"+name], arguments: p.registers[0]}
			switch name {
			case "report":
				want.semaphore = file.Section(".probes").Addr
			case "name":
				want.arguments = strings.Join(p.registers, " ")
			}
			if got != want || !bytes.HasPrefix(code[want.address-text.Addr:], p.nop) {
				t.Errorf("%s: want a nop and the site %+v, got %+v", name, want, got)
			}
		}
	})
}

// The kernel raises the semaphore in the first writable mapping of its page of the file.
func TestOneWritableSegmentMapsTheSemaphoresPage(t *testing.T) {
	eachObject(t, func(t *testing.T, p processor, file *elf.File) {
		page, count := file.Section(".probes").Offset/p.pageSize, 0
		for _, segment := range file.Progs {
			if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W != 0 &&
				segment.Off/p.pageSize <= page && page <= (segment.Off+segment.Filesz-1)/p.pageSize {
				count++
			}
		}
		if count != 1 {
			t.Errorf("%d writable segments map it", count)
		}
	})
}
