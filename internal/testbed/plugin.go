package testbed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// OtherPlugin is an NCCL profiler plugin that is not gtrace's, in the simulator's folder. It has
// interface versions 4 and 5.
const OtherPlugin = "libnccl-profiler-other.so"

// A Plugin says whether a job loads OtherPlugin, and what that asks NCCL for.
type Plugin int

// The values are masks of NCCL's event types.
const (
	NoPlugin      Plugin = 0
	UntimedPlugin Plugin = 1<<0 | 1<<1 | 1<<2   // groups, collectives, sends and receives
	TimingPlugin  Plugin = UntimedPlugin | 1<<6 // and KernelCh
)

// A PluginReport is what NCCL told OtherPlugin about one channel of one task.
type PluginReport struct {
	Func       string `json:"func"`
	Count      uint64 `json:"count"`
	Peer       int    `json:"peer"` // or the root
	Channel    int    `json:"channel"`
	TimerStart uint64 `json:"timer_start"`
	TimerStop  uint64 `json:"timer_stop"`
}

// PluginReports returns those that a rank has had so far. They come a little after the kernels.
func (j *Job) PluginReports(rank int) ([]PluginReport, error) {
	log, err := os.ReadFile(pluginLogPath(j.Dir, rank))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var reports []PluginReport
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var report PluginReport
		if err := json.Unmarshal(line, &report); err != nil {
			return nil, fmt.Errorf("read the plugin's line %q: %w", line, err)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func pluginLogPath(dir string, rank int) string {
	return filepath.Join(dir, fmt.Sprintf("rank%d.plugin.jsonl", rank))
}

func (s *settings) usePlugin(plugin Plugin, log string) {
	if plugin != NoPlugin {
		s.set("NCCL_PROFILER_PLUGIN", OtherPlugin)
		s.set("OTHER_PLUGIN_MASK", int(plugin))
		s.set("OTHER_PLUGIN_LOG", log)
	}
}
