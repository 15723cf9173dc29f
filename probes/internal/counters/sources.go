//go:build linux

package counters

import (
	"github.com/gtrace/gtrace/probes/internal/counters/amd"
	"github.com/gtrace/gtrace/probes/internal/counters/drm"
	"github.com/gtrace/gtrace/probes/internal/counters/gvt"
	"github.com/gtrace/gtrace/probes/internal/counters/nvidia"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
	"github.com/gtrace/gtrace/probes/internal/counters/xe"
)

// sources are named as a message would: "the counters of NAME".
var sources = []struct {
	name string
	open source.Opener
}{
	{"amdgpu", amd.OpenGPUs},
	{"KFD", amd.OpenProcesses},
	{"DRM's clients", drm.Open},
	{"NVIDIA", onlyDuringJobs(nvidia.Open)},
	{"i915", gvt.Open},
	{"xe", xe.Open},
}
