// Package vgpus finds the virtual GPUs of Intel's GVT-g in sysfs.
package vgpus

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/oa"
)

// AnyGPU is the address that stands for all.
const AnyGPU = "*"

// A VGPU is one mediated device.
type VGPU struct {
	counter.VGPU
	// Context is the one in which the host runs all of its work. It is oa.NoContext until it has one.
	Context oa.Context
	// Anonymous says that the kernel does not tell its context.
	Anonymous bool
}

// NoHardwareID is the problem of an Anonymous VGPU.
var NoHardwareID = &counter.Problem{
	Code:    "gvt_no_hw_id",
	Message: "this kernel's GVT-g has no intel_vgpu/hw_id in sysfs, so the GPU's counters cannot be split by vGPU",
	Cure:    "boot a kernel that has it, such as 4.19 or 5.4, or use --vgpu global",
}

// Find lists the present virtual GPUs of the GPU at a PCI address, by ID. One that is being made or
// removed is left out.
func Find(sysfs, address string) (found []VGPU) {
	tree := os.DirFS(sysfs)
	folders, _ := fs.Glob(tree, "bus/pci/devices/"+address+"/*-*-*-*-*/intel_vgpu") // a PCI address is a valid pattern
	for _, folder := range folders {
		// A removal between the two reads must not look like a kernel that has no hw_id.
		context, contextErr := number(tree, folder+"/hw_id")
		id, err := number(tree, folder+"/vgpu_id")
		if err != nil {
			continue
		}
		device := path.Dir(folder)
		v := VGPU{
			VGPU:    counter.VGPU{ID: strconv.FormatUint(id, 10), Alias: path.Base(device), Kind: "gvt-g"},
			Context: oa.NoContext, Anonymous: errors.Is(contextErr, fs.ErrNotExist),
		}
		// 0 is the kernel's own context, and what a context shows that has no id yet.
		if contextErr == nil && context != 0 {
			v.Context = oa.Context(context)
		}
		if target, err := fs.ReadLink(tree, device+"/mdev_type"); err == nil {
			v.Type = path.Base(target)
		}
		found = append(found, v)
	}
	slices.SortFunc(found, func(a, b VGPU) int { return counter.CompareIDs(a.ID, b.ID) })
	return found
}

// AnyAnonymous reports whether some context that is nobody's may be a virtual GPU's.
func AnyAnonymous(all []VGPU) bool {
	return slices.ContainsFunc(all, func(v VGPU) bool { return v.Anonymous })
}

func number(tree fs.FS, name string) (uint64, error) {
	content, err := fs.ReadFile(tree, name)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(content)), 10, 32)
}
