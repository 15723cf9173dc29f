//go:build linux

package kfd

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func FuzzTopology(f *testing.F) {
	f.Add([]byte("45678\n"), []byte("simd_count 440\nlocation_id 49408\ndomain 1\n"))
	sysfs := f.TempDir()
	node := filepath.Join(sysfs, "devices/virtual/kfd/kfd/topology/nodes/1")
	f.Fuzz(func(t *testing.T, id, properties []byte) {
		err := errors.Join(os.MkdirAll(node, 0o700), os.WriteFile(node+"/gpu_id", id, 0o600), os.WriteFile(node+"/properties", properties, 0o600))
		if err != nil {
			t.Fatal(err)
		}
		if gpus, err := Topology(sysfs); len(gpus) > 0 && (err != nil || gpus[0].ID == 0) {
			t.Errorf("got %v, %v", gpus, err)
		}
	})
}
