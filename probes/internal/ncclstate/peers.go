//go:build linux

package ncclstate

import (
	"encoding/binary"
	"hash/fnv"
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// A Peer is another rank that NCCL found on the same host.
type Peer struct {
	Rank int
	// Process is what Hash gave for its pid and its pid namespace.
	Process uint64
}

// A Hash is how a release of NCCL names a process.
type Hash int

// The hashes, of which the second came with 2.24.
const (
	byBytes Hash = iota
	byWords
)

// Peers reads the table of ranks. It takes the process's own pid, and the link that names its pid namespace. It
// returns no peers unless a Hash that it knows gives the process's own entry.
func (c *Comm) Peers(pid int, namespace string) (peers []Peer, hash Hash) {
	l, s := c.library, &c.State
	if l.PeerHost.Size == 0 || l.PeerPID.Size == 0 || max(l.PeerHost.Offset, l.PeerPID.Offset, l.PeerComm.Offset)+8 > l.PeerSize || s.Phase == event.Starting {
		return nil, 0
	}
	table := c.bytes(l.orZero(c.address, l.Peers), probe.Member{Size: s.Ranks * l.PeerSize})
	if len(table) < s.Ranks*l.PeerSize {
		return nil, 0
	}
	field := func(rank int, m probe.Member) uint64 {
		return binary.LittleEndian.Uint64(table[rank*l.PeerSize+m.Offset:])
	}
	// Each entry has the communicator's hash added to it, even in releases that keep that nowhere else.
	salt := field(s.Rank, l.PeerPID) - byBytes.Of(pid, namespace)
	if s.Hash == nil {
		members := fnv.New64a()
		for rank := range s.Ranks {
			members.Write(binary.LittleEndian.AppendUint64(nil, field(rank, l.PeerPID)))
		}
		s.Members = members.Sum64()
	} else if salt != *s.Hash {
		if hash, salt = byWords, *s.Hash; field(s.Rank, l.PeerPID) != byWords.Of(pid, namespace)+salt {
			return nil, 0
		}
	}
	for rank := range s.Ranks {
		if field(rank, l.PeerHost) == field(s.Rank, l.PeerHost) && field(rank, l.PeerPID) != field(s.Rank, l.PeerPID) {
			peers = append(peers, Peer{rank, field(rank, l.PeerPID) - salt})
		}
	}
	return peers, hash
}

// Of returns the name of a process, as NCCL's getPidHash makes it.
func (h Hash) Of(pid int, namespace string) uint64 {
	var buffer [64]byte
	text := append(strconv.AppendInt(buffer[:0], int64(pid), 10), namespace...)
	if h == byBytes {
		sum := uint64(5381)
		for _, b := range text {
			sum = sum*33 ^ uint64(b)
		}
		return sum
	}
	a, b := 1^uint64(len(text)), uint64(1)
	for len(text) > 0 {
		var word [8]byte
		text = text[copy(word[:], text):]
		a += b
		b ^= a
		a, b = (a^a>>31)*0x9de62bbc8cef3ce3+binary.LittleEndian.Uint64(word[:]), (b^b>>32)*0x485cd6311b599e79
	}
	a = (a^a>>31)*0xbac3bd562846de6b + b
	return (a ^ a>>32) * 0x995a187a14e7b445
}
