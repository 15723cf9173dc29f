//go:build linux

package nvidia

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/counter"
)

// The rows are made up.
const (
	busyRow = "00000000:1B:00.0, 0, 1, Disabled, 0x00000000000001FF, 0x0000000000000045, 97, 41, 0, 0, 2048, 81559, 1755, 2619, 612.25, 71, NVIDIA H100, PCIe"
	sickRow = "0001:1B:00.0, 0, 1, [N/A], [Not Supported], [N/A], [N/A], [Not Supported], N/A, , 1, [N/A], [N/A], [N/A], [N/A], [GPU requires reset], [Unknown Error]"
)

var migDevices = map[string]device{"0000:9a:00.0": {index: "1", mig: true}}

func fixture(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func codes(errs ...error) (all []string) {
	for _, p := range counter.Problems(errors.Join(errs...)) {
		all = append(all, p.Code)
	}
	return all
}

func expect(t *testing.T, r reading, problems []string, samples ...string) {
	t.Helper()
	var got []string
	for _, s := range r.samples {
		got = append(got, fmt.Sprintf("%s %s %.10g", s.VGPU, s.Name, s.Value/map[bool]float64{true: 1 << 20, false: 1}[s.Unit == counter.Bytes]))
	}
	if diff := cmp.Diff(samples, got) + cmp.Diff(problems, codes(r.problems...)); diff != "" {
		t.Error(diff)
	}
}

func TestARowGivesItsNumbersAndEachReason(t *testing.T) {
	r, _, _ := newGPULoop(smi{}, 0).parse(busyRow)
	expect(t, r, nil, "global gpu_busy 97", "global memory_busy 41", "global encoder_busy 0", "global decoder_busy 0",
		"global memory_used 2048", "global memory_total 81559", "global frequency 1755", "global memory_frequency 2619",
		"global power 612.25", "global temperature 71", "global throttle_applications_clocks_setting 0",
		"global throttle_sw_power_cap 1", "global throttle_hw_slowdown 0", "global throttle_sync_boost 0",
		"global throttle_sw_thermal_slowdown 0", "global throttle_hw_thermal_slowdown 1", "global throttle_hw_power_brake_slowdown 0")
	if model := r.devices["0000:1b:00.0"].model; model != "NVIDIA H100, PCIe" {
		t.Errorf("the model is %q", model)
	}
}

func TestWhatIsNoNumberIsAbsent(t *testing.T) {
	r, _, _ := newGPULoop(smi{}, 0).parse(sickRow)
	expect(t, r, []string{"nvidia_value"}, "global memory_used 1")
	if d, listed := r.devices["0001:1b:00.0"]; !listed || d.model != "" {
		t.Errorf("the devices are %v", r.devices)
	}
	for _, text := range []string{"NaN", "Inf", "-1", "1e9", "1,5", "12 GiB", "0x10"} {
		var r reading
		r.add(counter.Sample{}, memory("m"), text)
		expect(t, r, []string{"nvidia_value"})
	}
}

func TestMIGDevicesGetTheirNamesAndTheirOwnMemory(t *testing.T) {
	r, err := parseMIG("WARNING: infoROM is corrupted\n"+fixture(t, "full.xml"), fixture(t, "list.txt"), migDevices)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, r, nil, "mig1.2.0 memory_used 9000", "mig1.2.0 memory_total 40448",
		"mig1.2.1 memory_used 9000", "mig1.2.1 memory_total 40448", "mig1.9.0 memory_total 9984")
	want := counter.VGPU{ID: "mig1.9.0", Alias: "MIG-cccccccc-0000-5000-8000-000000000002", Kind: "mig", Type: "1g.10gb"}
	if got := r.virtual["0000:9a:00.0"]; len(got) != 3 || got[2] != want {
		t.Errorf("got %v", got)
	}
	if _, err := parseMIG(fixture(t, "full.xml")[:900], "", migDevices); err == nil {
		t.Error("XML that was cut short is taken")
	}
}

func TestVGPUsKeepTheirOwnValues(t *testing.T) {
	r := parseVGPUs(fixture(t, "vgpu.txt"))
	expect(t, r, nil, "3251630001 memory_total 12288", "3251630001 memory_used 700", "3251630001 gpu_busy 61",
		"3251630001 memory_busy 22", "3251630001 encoder_busy 3", "3251630001 decoder_busy 0",
		"3251630002 memory_total 12288", "3251630002 memory_used 64", "3251630002 gpu_busy 7")
	if diff := cmp.Diff(map[string][]counter.VGPU{"0000:c1:00.0": {
		{ID: "3251630001", Alias: "ffffffff-0000-4000-8000-000000000001", Kind: "vgpu", Type: "NVIDIA A40-12Q"},
		{ID: "3251630002", Alias: "eeeeeeee-0000-4000-8000-000000000002", Kind: "vgpu", Type: "NVIDIA A40-12Q"},
	}}, r.virtual); diff != "" {
		t.Error(diff)
	}
	r = parseVGPUs(strings.Replace(fixture(t, "vgpu.txt"), "3251630002", "Unknown Error", 1))
	if len(r.samples) != 6 || !slices.Equal(codes(r.problems...), []string{"nvidia_smi_output_vgpu"}) {
		t.Errorf("the values of a vGPU without an id went to its neighbour: %v, %v", r.samples, r.problems)
	}
}

func FuzzOutput(f *testing.F) {
	for _, seed := range []string{busyRow, sickRow, "00000000:1B:00.0, 4242, 512", fixture(f, "full.xml"), fixture(f, "vgpu.txt")} {
		f.Add(seed, fixture(f, "list.txt"))
	}
	f.Fuzz(func(t *testing.T, output, list string) {
		row, _, _ := newGPULoop(smi{}, 0).parse(output)
		process, _ := parseProcess(output)
		mig, _ := parseMIG(output, list, migDevices)
		for _, r := range []reading{row, process, mig, parseVGPUs(output)} {
			for _, s := range r.samples {
				listed := slices.ContainsFunc(r.virtual[s.GPU], func(v counter.VGPU) bool { return v.ID == s.VGPU })
				if s.GPU == "" || !(s.Value >= 0) || math.IsInf(s.Value, 0) || !listed && s.VGPU != counter.Global && s.PID <= 0 {
					t.Errorf("%+v", s)
				}
			}
		}
	})
}
