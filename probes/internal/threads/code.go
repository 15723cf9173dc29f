//go:build linux

package threads

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/probes/internal/cfi"
	"github.com/gtrace/gtrace/probes/internal/cuda"
	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/resident"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/space"
)

const (
	pageSize = 4096
	// maxPages and maxSites bound what is remembered of one process's code.
	maxPages, maxSites = 2048, 1 << 14
)

// An owner says whose code a frame runs.
type owner int

const (
	theJob owner = iota
	// theSystem's libraries do what their callers ask.
	theSystem
	theDriver
	theCollectives
)

// systemFiles has the thunk of AMD's kernel driver, which older releases of ROCr load as a library.
var systemFiles = []string{"libc.so", "libc-", "libpthread", "librt", "libdl", "libstdc++", "libgcc_s", "ld-linux", "libhsakmt", "libdrm"}

// A site is an address in code.
type site struct {
	inFile   bool
	function cfi.Function
	hasRules bool
	owner    owner
	// besideNCCL says that NCCL is somewhere in the file.
	besideNCCL bool
	// symbol is set only in a GPU library.
	symbol string
}

// code reads and remembers what a process's files say about its addresses.
type code struct {
	addresses *space.Space
	memory    *resident.Memory
	pages     map[uint64][]byte
	sites     map[uint64]*site
	indexes   map[uint64]uint64
}

func newCode(addresses *space.Space, memory *resident.Memory) *code {
	return &code{addresses, memory, map[uint64][]byte{}, map[uint64]*site{}, map[uint64]uint64{}}
}

func (c *code) constant(address uint64, size int) []byte {
	data := make([]byte, size)
	for done := 0; done < size; {
		at := address + uint64(done)
		start := at &^ (pageSize - 1)
		if c.pages[start] == nil {
			if len(c.pages) >= maxPages {
				clear(c.pages)
			}
			c.pages[start] = make([]byte, pageSize)
			_, _ = c.memory.ReadAt(c.pages[start], int64(start)) // zeros are no rules and no call
		}
		done += copy(data[done:], c.pages[start][at-start:])
	}
	return data
}

var nowhere = &site{owner: theSystem}

func (c *code) at(pc uint64) *site {
	if s := c.sites[pc]; s != nil {
		return s
	}
	module, release, ok := c.addresses.ModuleAt(pc)
	if !ok {
		return nowhere // the vDSO, or code made at run time
	}
	defer release()
	s := &site{inFile: true}
	s.function, s.hasRules = cfi.Table{Index: c.indexOf(module), Read: c.constant}.FunctionAt(pc)
	c.classify(s, module, pc)
	if len(c.sites) >= maxSites {
		clear(c.sites)
	}
	c.sites[pc] = s
	return s
}

func (c *code) indexOf(module space.Module) uint64 {
	index, known := c.indexes[module.Mapping.Start]
	if !known {
		if loaded, err := module.Load(); err == nil {
			if own, ok := loaded.UnwindIndex(); ok {
				index = loaded.Bias + own
			}
		}
		c.indexes[module.Mapping.Start] = index
	}
	return index
}

func (c *code) classify(s *site, module space.Module, pc uint64) {
	name := module.Mapping.Name()
	if slices.ContainsFunc(systemFiles, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		s.owner = theSystem
		return
	}
	libraries, _ := module.Libraries() // the survey reports a file that cannot be read
	runtime := false
	for _, l := range libraries {
		switch l.Table {
		case &cuda.Driver, &rocr.Runtime, &rocr.HIP:
			s.owner = theDriver
		case &nccl.Table, &nccl.RCCL:
			s.besideNCCL = true
		case &cuda.Runtime:
			runtime = true
		}
	}
	if s.owner != theDriver && !s.besideNCCL && !runtime {
		return
	}
	location, _ := c.addresses.Locate(pc)
	s.symbol = location.Symbol
	// NCCL and CUDA's runtime may be linked into the job's own files, where only a name tells them.
	switch {
	case s.owner == theDriver:
	case s.besideNCCL && (strings.HasPrefix(name, "libnccl") || strings.HasPrefix(name, "librccl") || isNCCLs(s.symbol)):
		s.owner = theCollectives
	case runtime && (strings.HasPrefix(name, "libcudart") || strings.HasPrefix(s.symbol, "cuda")):
		s.owner = theDriver
	}
}

// isNCCLs takes a C function's name, or the mangled name of one that is in no namespace.
func isNCCLs(symbol string) bool {
	return strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(symbol, "_Z"), "L0123456789"), "nccl") || strings.HasPrefix(symbol, "pnccl")
}

// followsCall reports whether an address could be a return address.
func (c *code) followsCall(address uint64) bool {
	const direct, indirect, callForm = 0xe8, 0xff, 2
	if !c.at(address - 1).inFile {
		return false
	}
	before := c.constant(address-7, 7)
	return before[7-5] == direct || slices.ContainsFunc([]int{2, 3, 4, 6, 7}, func(length int) bool {
		return before[7-length] == indirect && before[8-length]>>3&7 == callForm
	})
}
