//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A madeUpTree is a folder that stands for /sys or /proc. No machine's was copied: its files have the forms
// that the kernel's documentation gives.
type madeUpTree struct {
	t    *testing.T
	root string
}

func newTree(t *testing.T) madeUpTree { return madeUpTree{t, openFolder(t)} }

// put takes pairs of a name and a content. A content of "-> TARGET" makes a link. Each appears whole.
func (tree madeUpTree) put(folder string, pairs ...string) {
	tree.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		path, next := filepath.Join(tree.root, folder, pair[0]), filepath.Join(tree.root, ".next")
		must(tree.t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(pair[1], "-> "); isLink {
			must(tree.t, os.Symlink(target, next))
		} else {
			must(tree.t, os.WriteFile(next, []byte(pair[1]+"\n"), 0o644))
		}
		must(tree.t, os.Rename(next, path))
	}
}

// addGPU returns the folder of a new PCI device, for put. Its ids are written as "0x8086".
func (tree madeUpTree) addGPU(address, vendor, device, driver string) (folder string) {
	folder = "devices/pci0000:00/" + address
	tree.put(folder, "class", "0x030000", "vendor", vendor, "device", device, "driver", "-> ../../../bus/pci/drivers/"+driver)
	tree.put("bus/pci/devices", address, "-> ../../../"+folder)
	return folder
}

// A reading is a line of JSON Lines that may be a counter's.
type reading struct {
	Kind, Name, Unit, Host, GPU, VGPU string
	Message, Cure                     string
	PID                               int
	Value                             float64
	Time                              int64 `json:"ts_ns"`
	Over                              int64 `json:"host_duration_ns"`
}

type readings []reading

func parseReadings(t *testing.T, jsonl []byte) (all readings) {
	t.Helper()
	for line := range bytes.Lines(jsonl) {
		var r reading
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		all = append(all, r)
	}
	return all
}

// of returns those with this name and virtual GPU, which is "" for a process's counter or a note.
func (all readings) of(name, vgpu string) readings {
	return slices.DeleteFunc(slices.Clone(all), func(r reading) bool { return r.Name != name || r.VGPU != vgpu })
}

// latest returns the last value of each counter of a virtual GPU or a process, by name.
func (all readings) latest(gpu, vgpu string, pid int) map[string]float64 {
	values := map[string]float64{}
	for _, r := range all {
		if r.Kind == "counter" && r.GPU == gpu && r.VGPU == vgpu && r.PID == pid {
			values[r.Name] = r.Value
		}
	}
	return values
}
