//go:build linux

package recorder

import (
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kernel"
)

const (
	// maxNames bounds each table. PyTorch has about 20,000 kernels, and a job launches hundreds.
	maxNames = 1 << 15
	// refreshInterval spares the job: reading its mappings holds up its own calls to mmap.
	refreshInterval = 250 * time.Millisecond
)

// A name is what a DefineAddress record says. One with no file and no symbol says "unknown".
type name struct {
	file, symbol string
	address      uint64
	flags        uint64
	definedIn    uint64
}

// names holds what a process's addresses and handles are called.
type names struct {
	// located caches the address space's answers, for one generation of it.
	located    map[uint64]*name
	generation uint64
	refreshed  int64
	// handles holds the look-ups that have been seen, which cannot be asked again.
	handles map[uint64]*name
}

func newNames() names { return names{located: map[uint64]*name{}, handles: map[uint64]*name{}} }

func (r *Recorder) defineAddress(p *process, user record.Record, address uint64, mayBeCode bool) {
	if address == 0 {
		return
	}
	if n := p.nameOf(address, mayBeCode); n.definedIn != r.segment {
		n.definedIn = r.segment
		fields := record.Fields{record.AddressValue: address, record.AddressInFile: n.address, record.AddressFlags: n.flags}
		r.define(record.DefineAddress, user, fields, []byte(n.file+"\x00"+n.symbol))
	}
}

// nameOf names an address or a handle. If it may be code and is in no file that is known, the file
// may have been mapped a moment ago.
func (p *process) nameOf(address uint64, mayBeCode bool) *name {
	names := &p.names
	if generation := p.space.Generation(); generation != names.generation || len(names.located) >= maxNames {
		names.generation = generation
		clear(names.located)
	}
	if n := names.located[address]; n != nil {
		return n
	}
	location, ok := p.space.Locate(address)
	n := names.handles[address]
	if now := kernel.Now(); !ok && n == nil && mayBeCode && now-names.refreshed > int64(refreshInterval) {
		names.refreshed = now
		_ = p.space.Refresh() // a process that has ended keeps its last mappings
		location, ok = p.space.Locate(address)
	}
	if ok || n == nil {
		n = &name{file: location.File, symbol: location.Symbol, address: location.Address}
		if location.StartsSymbol {
			n.flags |= record.AddressStartsSymbol
		}
		for _, l := range location.Libraries {
			n.flags |= l.Table.AddressFlag
		}
	}
	names.located[address] = n
	return n
}

// lookedUp notes what a handle stands for from now on.
func (p *process) lookedUp(hit record.Record) {
	n := name{symbol: string(hit.Tail()), flags: record.AddressStartsSymbol}
	if from := hit.OrZero(record.LookupFrom); from != 0 {
		n = *p.nameOf(from, true)
	}
	n.flags, n.definedIn = n.flags|record.AddressLookedUp, 0

	handle := hit.OrZero(record.LookupHandle)
	if known := p.names.handles[handle]; known != nil {
		if n.definedIn = known.definedIn; n == *known {
			return
		}
		n.definedIn = 0
	} else if len(p.names.handles) >= maxNames {
		clear(p.names.handles)
	}
	p.names.handles[handle] = &n
	delete(p.names.located, handle)
}
