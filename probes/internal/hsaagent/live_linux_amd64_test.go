package hsaagent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func source(t *testing.T, name string) []string {
	return []string{must(filepath.Abs(filepath.Join("testdata", name)))(t)}
}

func TestPlacesAreThoseThatEveryROCmGivesItsJob(t *testing.T) {
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		program := must(version.Build(rocm.Program{Name: "agent-job", Sources: source(t, "job.c")}))(t)
		wrapper := must(rocm.Build(rocm.Program{
			Name: "libqueue-wrapper.so", Sources: source(t, "wrapper.cc"), Flags: []string{"-DAMD_INTERNAL_BUILD", "-I" + must(rocm.Headers())(t) + "/hsa", "-w"},
		}))(t)
		for name, c := range map[string]struct {
			setting string
			gpus    []int
		}{
			"plain":          {"", []int{0, 1}},
			"reordered":      {"ROCR_VISIBLE_DEVICES=1,0", []int{1, 0}},
			"one hidden":     {"ROCR_VISIBLE_DEVICES=1", []int{1}},
			"wrapped queues": {"HSA_TOOLS_LIB=" + wrapper, []int{0, 1}},
		} {
			if strings.Contains(c.setting, wrapper) && !version.AtLeast(6, 0) {
				continue // its table of functions does not fit the headers
			}
			t.Run(name, func(t *testing.T) {
				job := rocm.Start(t, rocm.Options{ROCm: version, Command: []string{program}, Env: strings.Fields(c.setting)})
				finder := finderFor(t, job)
				if gpus := finder.GPUs(); gpus != nil {
					t.Errorf("GPUs %x before hsa_init", gpus)
				}
				if err := job.Run(); err != nil {
					t.Fatal(err)
				}
				if strings.Contains(c.setting, wrapper) && !strings.Contains(job.Output(), "wrapping") {
					t.Fatal("the tool was not loaded")
				}
				checkHandles(t, finder, job.Output(), c.gpus)
			})
		}
	})
}

func finderFor(t *testing.T, job *rocm.Job) *Finder {
	memory := must(os.Open(fmt.Sprintf("/proc/%d/mem", job.PID)))(t)
	t.Cleanup(func() { memory.Close() })
	var segments [][2]uint64
	for line := range strings.Lines(job.Output()) {
		var s [2]uint64
		if _, err := fmt.Sscanf(line, "data %d %d", &s[0], &s[1]); err == nil {
			segments = append(segments, s)
		}
	}
	return NewFinder(memory, segments)
}

func checkHandles(t *testing.T, finder *Finder, output string, visible []int) {
	lookUps := map[string]func(uint64) (Place, bool){"agent": finder.Agent, "pool": finder.Pool, "queue": finder.Queue}
	agents, counts := map[string]uint64{}, map[string]int{}
	for line := range strings.Lines(output) {
		words := strings.Fields(line)
		if len(words) != 3 || lookUps[words[0]] == nil {
			continue
		}
		kind, handle, want := words[0], must(strconv.ParseUint(words[1], 10, 64))(t), words[2]
		counts[kind]++
		if kind == "agent" {
			agents[want] = handle
		}
		for as, lookUp := range lookUps {
			if got := describe(lookUp(handle)); as == kind && got != want || as != kind && got != "unknown" {
				t.Errorf("a %s on %s, looked up as a %s, is %s", kind, want, as, got)
			}
		}
	}
	if counts["queue"] != 2*len(visible) || counts["pool"] <= len(visible) {
		t.Errorf("the job printed %v:\n%s", counts, output)
	}
	var want []uint64
	for _, gpu := range visible {
		want = append(want, agents[rocm.GPUs[gpu].PCI()])
	}
	if got := finder.GPUs(); !slices.Equal(got, want) {
		t.Errorf("GPUs are %x, want %x", got, want)
	}
}
