//go:build linux

package ncclstate

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

const (
	// inProgress is the ncclResult_t of a non-blocking call, and of a communicator that is being made.
	inProgress  = 7
	maxProxyOps = 4096
	// wholeInterval is how often all of a stripped build's communicator is read, which is over a megabyte.
	wholeInterval = 900 * time.Millisecond
)

var seed = maphash.MakeSeed()

// A Comm is a communicator that is being watched.
type Comm struct {
	// State is that of the last look.
	State record.CommState

	library Library
	address uint64
	size    int
	// digest covers all that changes as work is issued or done.
	digest   uint64
	digestAt time.Time
}

// alive tells a communicator from other memory. NCCL clears the magic words of one that it frees, and sets
// its rank to -1.
func (c *Comm) alive() bool {
	l := c.library
	rank, hasRank := l.get(c.address, l.Rank)
	ranks := l.orZero(c.address, l.Ranks)
	if !hasRank || rank >= ranks || ranks > maxRanks || c.size <= l.Rank.Offset || c.size > maxCommSize {
		return false
	}
	if !l.HasMagic {
		own := l.orZero(c.address, l.Peers) + rank*uint64(l.PeerSize)
		return l.orZero(own, l.PeerComm) == c.address
	}
	end := c.size - 8
	if l.EndMagic.Size != 0 {
		end = l.EndMagic.Offset
	}
	return l.Memory.Word(c.address) == magic && l.Memory.Word(c.address+uint64(end)) == magic
}

func optional[T int | uint64](value uint64, ok bool) *T {
	if !ok {
		return nil
	}
	return new(T(value))
}

// Look reads the communicator again, and reports whether it still exists.
func (c *Comm) Look() bool {
	if !c.alive() {
		return false
	}
	l, at := c.library, c.address
	s := record.CommState{
		Handle: at, Hash: optional[uint64](l.get(at, l.Hash)), Name: c.name(),
		Rank: int(l.orZero(at, l.Rank)), Ranks: int(l.orZero(at, l.Ranks)),
		Device: optional[int](l.get(at, l.Device)), Phase: c.phase(), Moved: c.State.Moved,
	}
	if s.Phase != event.Starting {
		s.Nodes, s.Bus = optional[int](l.get(at, l.Nodes)), optional[uint64](l.get(at, l.Bus))
	}
	shared, proxy := l.orZero(at, l.Shared), l.orZero(at, l.Proxy)
	s.Graphs = l.orZero(at, l.Graphs)+l.orZero(shared, l.SharedGraphs) > 0
	s.Windows = l.orZero(at, l.Windows) > 0
	for _, result := range []uint64{l.orZero(at, l.InitState), l.orZero(proxy, l.ProxyError), l.orZero(at, l.Error)} {
		if result != 0 && result != inProgress {
			s.Error = int(result)
		}
	}
	var digest maphash.Hash
	digest.SetSeed(seed)
	c.count(&s, shared, &digest)
	s.ProxyOps = c.proxyOps(proxy, &digest)
	// It may have been freed while it was read.
	if s.Rank >= s.Ranks || s.Ranks > maxRanks || !c.alive() {
		return false
	}
	c.State = s

	if l.Size == 0 {
		if time.Since(c.digestAt) < wholeInterval {
			return true
		}
		digest.Write(c.bytes(at, probe.Member{Size: c.size}))
	}
	c.State.Moved = s.Moved || !c.digestAt.IsZero() && digest.Sum64() != c.digest
	c.digest, c.digestAt = digest.Sum64(), time.Now()
	return true
}

// LookClosely is Look, with nothing left out to save time.
func (c *Comm) LookClosely() bool {
	c.digestAt = c.digestAt.Add(-wholeInterval)
	return c.Look()
}

// bytes returns as much of a member as can be read.
func (c *Comm) bytes(base uint64, m probe.Member) []byte {
	data := make([]byte, min(m.Size, maxCommSize))
	n, _ := c.library.Memory.ReadAt(data, int64(base)+int64(m.Offset))
	return data[:n]
}

func (c *Comm) name() string {
	const maxName = 256
	name, _, _ := bytes.Cut(c.bytes(c.library.orZero(c.address, c.library.Name), probe.Member{Size: maxName}), []byte{0})
	return string(name)
}

func (c *Comm) phase() string {
	l, at := c.library, c.address
	aborted := l.orZero(l.orZero(at, l.Abort), probe.Member{Size: 4})
	switch {
	case aborted != 0:
		return event.Aborted
	case l.orZero(at, l.Destroying)+l.orZero(at, l.Finalized) != 0:
		return event.Ending
	case l.orZero(at, l.InitState) == inProgress:
		return event.Starting
	}
	return ""
}

func (c *Comm) count(s *record.CommState, shared uint64, digest *maphash.Hash) {
	l, at := c.library, c.address
	sequence := c.bytes(at, l.Sequence)
	switch {
	case len(sequence) >= 8*record.SequencedFunctions:
		s.Sequence = new([record.SequencedFunctions]uint64)
		for i := range s.Sequence {
			s.Sequence[i] = binary.LittleEndian.Uint64(sequence[8*i:])
		}
	case l.Sequence.Size != 0:
	case l.SharedTotal.Size == 0:
		s.Total = optional[uint64](l.get(at, l.Total))
	case l.orZero(shared, l.SharedUsers) == 1:
		// Communicators that were split with shared resources count together.
		s.Total = optional[uint64](l.get(shared, l.SharedTotal))
	}
	digest.Write(sequence)
	digest.WriteString(s.Phase)
	for _, m := range []probe.Member{l.Total, l.Launches, l.Produced} {
		digest.Write(c.bytes(at, m))
	}
	if shared != 0 {
		digest.Write(c.bytes(shared, l.SharedTotal))
		digest.Write(c.bytes(shared, l.SharedPeerOps))
	}
}

// proxyOps walks a list of lists: the first operation for each peer, and those behind it.
func (c *Comm) proxyOps(proxy uint64, digest *maphash.Hash) *uint64 {
	l := c.library
	first, ok := l.get(proxy, l.ProxyActive)
	var n uint64
	for ; first != 0 && n < maxProxyOps; first = l.orZero(first, l.OpNext) {
		digest.Write(c.bytes(first, l.OpCount))
		digest.Write(c.bytes(first, l.OpDone))
		for op := first; op != 0 && n < maxProxyOps; op = l.orZero(op, l.OpNextOfPeer) {
			n++
		}
	}
	return optional[uint64](n, ok)
}
