//go:build linux

package gvt

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/render"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// renderBasic holds the GUIDs under which intel-gpu-tools loads each platform's metric set RenderBasic.
var renderBasic = []string{
	"4b886bf3-61ff-4381-9994-ac9b91202fc7", // adl
	"b541bd57-0e0f-4154-b4c0-5858010a2bf7", // bdw
	"22b9519a-e9ba-4c41-8b54-f4f8ca14fa0a", // bxt
	"7fa796a4-0c7a-4201-afc6-cff0b2f528a2", // cflgt2
	"b316bcab-212f-4228-97de-af6b5a1a2ea1", // cflgt3
	"9d8a3af5-c02c-4a4a-b947-f1672469e0fb", // chv
	"2d975e19-7130-41d2-b06f-79d74f91e7c8", // cnl
	"1caf6b6d-a1ef-40d3-9033-311e482b826e", // dg1
	"c693e665-867f-4362-91b6-85337f932010", // ehl
	"d72df5c7-5b4a-4274-a43f-00b0fd51fc68", // glk
	"e3cd52cf-c6b0-4019-b369-3bc9c75a0cbc", // icl
	"99c1a40e-a090-4354-86e3-4d068bb1917e", // kblgt2
	"17b4f3e0-d578-4ae3-b7a8-98d756d1e0df", // kblgt3
	"5b492c36-73f7-4827-83b3-c6863697ec51", // rkl
	"07b25942-d9fd-4fce-bd58-e29abd66b7de", // sklgt2
	"21fef15a-83f4-4ffa-bb81-7da6e38b8e4b", // sklgt3
	"95322a71-bb05-4437-bc27-f7dd7b27d136", // sklgt4
	"c17af13d-3953-432b-9bd1-81346b4c2092", // tglgt1
	"0fc397c0-4833-492c-9ccd-4929d574d5b8", // tglgt2
}

const howToLoad = "run sudo i915-perf-recorder -m RenderBasic -o /dev/null, from intel-gpu-tools, and stop it with Ctrl-C; " +
	"the set stays until the next boot"

// A metricSet is a configuration of the OA unit that the kernel holds. No stream opens without one.
type metricSet struct {
	id            uint64
	isRenderBasic bool
}

// chooseMetricSet settles for any set, since the counters of busy time and of threads are the same in all.
func chooseMetricSet(device, address string) (set metricSet, _ error) {
	folder := filepath.Join(device, "drm", render.Minor(device, "card"), "metrics")
	entries, err := os.ReadDir(folder)
	if err != nil {
		return set, &counter.Problem{
			Code: "oa_unsupported", Message: "this kernel has no OA stream for " + address + ": its card has no folder metrics in sysfs",
			Cure: "boot a newer kernel, or name the host's /sys with --sysfs",
		}
	}
	for _, entry := range entries {
		if id, ok := source.Number(folder, entry.Name(), "id"); ok && !set.isRenderBasic {
			set = metricSet{id, slices.Contains(renderBasic, entry.Name())}
		}
	}
	if set.id == 0 {
		return set, &counter.Problem{Code: "oa_no_metric_set", Message: "the OA counters of " + address + " need a metric set, and none is loaded", Cure: howToLoad}
	}
	return set, nil
}

func (set metricSet) whyNoEUs(address string) error {
	if set.isRenderBasic {
		return nil
	}
	return &counter.Problem{
		Code: "oa_no_eu_counters", Message: "eu_active and eu_stall of " + address + " need the metric set RenderBasic, which is not loaded", Cure: howToLoad,
	}
}
