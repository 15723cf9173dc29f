//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/cilium/ebpf"
	"github.com/prometheus/procfs"
)

// objects are the BPF programs and maps that some gtrace of this soak has had, so that the machine may run
// others. A link that is left would keep its program. They are for one goroutine at a time.
type objects struct{ all map[object]bool }

type object struct {
	isMap bool
	id    uint32
}

var objectLine = regexp.MustCompile(`(?m)^(map|prog)_id:\s+(\d+)$`)

func (o *objects) note(pid int) {
	if o.all == nil {
		o.all = map[object]bool{}
	}
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid)) // the pattern is sound
	for _, path := range paths {
		info, _ := os.ReadFile(path) // it may have been closed
		if found := objectLine.FindSubmatch(info); found != nil {
			id, _ := strconv.ParseUint(string(found[2]), 10, 32)
			o.all[object{string(found[1]) == "map", uint32(id)}] = true
		}
	}
}

func (o *objects) count() int64 { return int64(len(o.all)) }

func (o object) isGone() bool {
	if o.isMap {
		next, err := ebpf.MapGetNextID(ebpf.MapID(o.id - 1))
		return err == nil && uint32(next) != o.id || errors.Is(err, os.ErrNotExist)
	}
	next, err := ebpf.ProgramGetNextID(ebpf.ProgramID(o.id - 1))
	return err == nil && uint32(next) != o.id || errors.Is(err, os.ErrNotExist)
}

func (o *objects) awaitGone() error {
	if len(o.all) == 0 {
		return errors.New("the soak cannot see BPF objects")
	}
	left := maps.Clone(o.all)
	err := await("the kernel to free gtrace's programs and maps", func() (bool, error) {
		maps.DeleteFunc(left, func(o object, _ bool) bool { return o.isGone() })
		return len(left) == 0, nil
	})
	if err != nil {
		return fmt.Errorf("%w: %+v", err, left)
	}
	return nil
}

// checkCode fails unless the driver's code in a flood's memory equals its file.
func (f *flood) checkCode() error {
	file, err := os.ReadFile(f.driver())
	if err != nil {
		return err
	}
	process, err := procfs.NewProc(f.PID())
	if err != nil {
		return err
	}
	mappings, err := process.ProcMaps()
	if err != nil {
		return err
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", f.PID()))
	if err != nil {
		return err
	}
	defer memory.Close()
	for _, m := range mappings {
		if m.Pathname != f.driver() || !m.Perms.Execute {
			continue
		}
		code := make([]byte, m.EndAddr-m.StartAddr)
		if _, err := memory.ReadAt(code, int64(m.StartAddr)); err != nil {
			return err
		}
		if !bytes.HasPrefix(file[m.Offset:], code) {
			return errors.New("a breakpoint is left in the steady job")
		}
	}
	return nil
}
