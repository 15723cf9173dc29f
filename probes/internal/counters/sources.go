//go:build linux

package counters

import (
	"github.com/gtrace/gtrace/probes/internal/counters/amd"
	"github.com/gtrace/gtrace/probes/internal/counters/drm"
	"github.com/gtrace/gtrace/probes/internal/counters/nvidia"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// sources are named as a message would: "the counters of NAME".
var sources = []struct {
	name string
	open source.Opener
}{
	{"amdgpu", amd.OpenGPUs},
	{"KFD", amd.OpenProcesses},
	{"DRM's clients", drm.Open},
	{"NVIDIA", nvidia.Open},
}
