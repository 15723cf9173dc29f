//go:build linux

package kfd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func TestTopologyListsGPUsInNodeOrder(t *testing.T) {
	sysfs := t.TempDir()
	if _, err := Topology(sysfs); fmt.Sprint(err) != sysfs+" is no sysfs" {
		t.Errorf("an empty folder: %v", err)
	}
	write(t, sysfs+"/devices/system/cpu/online", "0\n")
	if _, err := Topology(sysfs); fmt.Sprint(err) != sysfs+" has no KFD topology" {
		t.Errorf("without the driver: %v", err)
	}
	for node, files := range map[string][2]string{
		"0":  {"0\n", "cpu_cores_count 64\n"},
		"2":  {"53902\n", "simd_count 440\nlocation_id 49408\ndomain 1\n"},
		"10": {"7\n", "location_id 769\n"},
	} {
		folder := filepath.Join(sysfs, "devices/virtual/kfd/kfd/topology/nodes", node)
		write(t, folder+"/gpu_id", files[0])
		write(t, folder+"/properties", files[1])
	}
	gpus, err := Topology(sysfs)
	if diff := cmp.Diff("[{53902 0001:c1:00.0} {7 0000:03:00.1}]", fmt.Sprint(gpus)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAJobsOwnFileIsNotTakenForTheDriver(t *testing.T) {
	plain, linked := t.TempDir(), t.TempDir()
	write(t, plain+devicePath, "")
	if err := errors.Join(os.Mkdir(linked+"/dev", 0o755), os.Symlink(plain+devicePath, linked+devicePath)); err != nil {
		t.Fatal(err)
	}
	for _, root := range []string{plain, linked} {
		if _, err := openUnder(root); err == nil || !strings.Contains(err.Error(), "is not AMD's driver") {
			t.Errorf("%s: %v", root, err)
		}
	}
}

func TestTheDriverIsKnownByItsCharacterMajor(t *testing.T) {
	const devices = "Character devices:\n  1 mem\n238 kfd\n\nBlock devices:\n  9 kfd\n"
	for major, want := range map[uint32]bool{238: true, 1: false, 9: false, 38: false} {
		if got := isDriver(devices, major); got != want {
			t.Errorf("major %d: %v", major, got)
		}
	}
}
