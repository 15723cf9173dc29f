//go:build linux

package tracepoint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// eventsWith returns an events folder. Each of its tracepoints has the one field that is given.
func eventsWith(fields map[string]string) fstest.MapFS {
	events := fstest.MapFS{}
	for name, field := range fields {
		events[name+"/format"] = &fstest.MapFile{Data: []byte(formatFile(len(events)+1, field))}
	}
	return events
}

const pidField, pasidField, sizeField = "unsigned int pid|8|4|0", "unsigned int pasid|8|4|0", "u32 bo_size|8|4|0"

func TestDescribeSaysWhatIsThereAndWhyNot(t *testing.T) {
	for want, fields := range map[string]map[string]string{
		"none, since amdgpu is not loaded":            {"sched/sched_switch": pidField},
		"1 of amdgpu; amdkfd:* comes only with AMD's": {"amdgpu/amdgpu_bo_move": sizeField, "amdgpu/amdgpu_iv": pasidField},
		"2 of amdkfd and 0 of amdgpu": {
			"amdkfd/kfd_evict_process_worker_start": pidField, "amdkfd/kfd_new": pasidField, "amdkfd/kfd_dlog_notify_stream": pasidField,
		},
		"none; left out: amdkfd:kfd_new (it names no process)":       {"amdkfd/kfd_new": sizeField},
		"none; left out: amdgpu:amdgpu_bo_move (cannot read \"field": {"amdgpu/amdgpu_bo_move": "int n|x|4|1"},
	} {
		for _, mount := range []string{"kernel/tracing", "kernel/debug/tracing"} {
			sysfs := t.TempDir()
			if err := os.CopyFS(filepath.Join(sysfs, mount, "events"), eventsWith(fields)); err != nil {
				t.Fatal(err)
			}
			if got := Describe(sysfs); !strings.HasPrefix(got, want) || strings.Contains(got, "\n") {
				t.Errorf("under %s: %q, want %q", mount, got, want)
			}
		}
	}
}
