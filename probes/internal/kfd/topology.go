//go:build linux

// Package kfd talks to AMD's compute driver: which GPUs it has, their clocks and their events.
package kfd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gtrace/gtrace/internal/record"
)

// A GPU is one GPU node of the driver's topology.
type GPU struct {
	// ID is what the driver's calls and events name it by.
	ID      uint32
	Address record.PCI
}

// Topology returns the GPUs that gtrace may use, in the order of their nodes.
func Topology(sysfs string) ([]GPU, error) {
	folder := filepath.Join(sysfs, "devices/virtual/kfd/kfd/topology/nodes")
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, noTopology(sysfs)
	} else if err != nil {
		return nil, err
	}
	var nodes []int
	for _, entry := range entries {
		if node, err := strconv.Atoi(entry.Name()); err == nil {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	var gpus []GPU
	for _, node := range nodes {
		gpu, err := readNode(filepath.Join(folder, strconv.Itoa(node)))
		switch {
		case errors.Is(err, fs.ErrPermission): // how the driver hides a GPU that the device cgroup denies
		case err != nil:
			return nil, fmt.Errorf("describe node %d of AMD's driver: %w", node, err)
		case gpu.ID != 0:
			gpus = append(gpus, gpu)
		}
	}
	return gpus, nil
}

func noTopology(sysfs string) error {
	if _, err := os.Stat(filepath.Join(sysfs, "devices")); err != nil {
		return fmt.Errorf("%s is no sysfs", sysfs)
	}
	return fmt.Errorf("%s has no KFD topology", sysfs)
}

// readNode returns the zero GPU for a node that is a CPU.
func readNode(folder string) (GPU, error) {
	text, err := os.ReadFile(filepath.Join(folder, "gpu_id"))
	if err != nil {
		return GPU{}, err
	}
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || id == 0 {
		return GPU{}, err
	}
	properties, err := os.ReadFile(filepath.Join(folder, "properties"))
	if err != nil {
		return GPU{}, err
	}
	location, ok := property(string(properties), "location_id")
	if !ok {
		return GPU{}, errors.New("its properties have no location_id")
	}
	domain, _ := property(string(properties), "domain") // drivers from before 2020 know only domain 0
	return GPU{ID: uint32(id), Address: record.NewPCI(domain, location)}, nil
}

func property(properties, name string) (uint32, bool) {
	for line := range strings.Lines(properties) {
		if text, ok := strings.CutPrefix(line, name+" "); ok {
			value, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
			return uint32(value), err == nil
		}
	}
	return 0, false
}
