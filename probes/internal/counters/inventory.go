//go:build linux

package counters

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// vendors leaves out the makers of the VGA chips that manage servers.
var vendors = map[uint64]string{0x1002: counter.AMD, 0x8086: counter.Intel, 0x10de: counter.NVIDIA}

// onBus returns the GPUs of the PCI bus, without their virtual functions.
func onBus(m source.Machine) (gpus []counter.GPU, _ error) {
	const display, accelerator = 0x03, 0x12 // AMD's Instinct GPUs have the latter, and so have Intel's NPUs
	entries, err := os.ReadDir(m.Device(""))
	if errors.Is(err, fs.ErrNotExist) { // a machine may have no such bus
		_, err = os.Stat(filepath.Join(m.Sysfs, "devices"))
	}
	if err != nil {
		return nil, &counter.Problem{Code: "no_sysfs", Message: fmt.Sprintf("the GPUs cannot be listed (%v)", err), Cure: "give --sysfs the folder at which the host's /sys is mounted"}
	}
	for _, entry := range entries {
		folder := m.Device(entry.Name())
		class, _ := source.Number(folder, "class")
		if class>>16 != display && class>>16 != accelerator {
			continue
		}
		id, _ := source.Number(folder, "vendor")
		if vendor := vendors[id]; vendor != "" && (class>>16 == display || vendor == counter.AMD) && source.Link(folder, "physfn") == "" {
			gpus = append(gpus, counter.GPU{Address: entry.Name(), Vendor: vendor, Driver: source.Link(folder, "driver")})
		}
	}
	return gpus, nil
}

// complete adds what PCI says of a GPU, where no source knew better.
func complete(m source.Machine, gpu *counter.GPU) {
	folder := m.Device(gpu.Address)
	vendor, _ := source.Number(folder, "vendor")
	if device, known := source.Number(folder, "device"); known && gpu.Model == "" {
		gpu.Model = cmp.Or(source.Text(folder, "product_name"), modelName(vendor, device), fmt.Sprintf("device %04x", device))
	}
	// NVIDIA's functions are slots, which hold a vGPU or not.
	if gpu.Virtual != nil || gpu.Vendor == counter.NVIDIA {
		return
	}
	functions, _ := filepath.Glob(filepath.Join(folder, "virtfn*")) // the pattern is sound
	for _, function := range functions {
		gpu.Virtual = append(gpu.Virtual, counter.VGPU{ID: source.Link(function), Kind: "sr-iov"})
	}
}

// modelName looks in lspci's list, if the machine has it.
func modelName(vendor, device uint64) string {
	for _, path := range []string{"/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids"} {
		if file, err := os.Open(path); err == nil {
			defer file.Close()
			return findModel(bufio.NewScanner(file), vendor, device)
		}
	}
	return ""
}

func findModel(lines *bufio.Scanner, vendor, device uint64) string {
	vendorLine, deviceLine, inVendor := fmt.Sprintf("%04x  ", vendor), fmt.Sprintf("\t%04x  ", device), false
	for lines.Scan() {
		line := lines.Text()
		if name, found := strings.CutPrefix(line, deviceLine); found && inVendor {
			return name
		} else if line != "" && line[0] != '\t' && line[0] != '#' {
			inVendor = strings.HasPrefix(line, vendorLine)
		}
	}
	return ""
}
