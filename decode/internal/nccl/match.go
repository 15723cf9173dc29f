package nccl

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/gtrace/gtrace/internal/record"
)

// match gives each collective of a plan a key that is the same on all of its ranks.
//
// NCCL's hash and sequence number make an exact one. Without a sequence, the communicator's count
// of collectives serves: it is absolute too, so it does not matter when each rank was attached.
// Without a hash, only a communicator that spans the job can be told from its siblings.
func (d *Decoder) match(p *plan, calls []*call) {
	hash, size := p.comm.Hash, p.comm.Ranks
	place := uint64(0)
	for _, c := range calls {
		if c.function >= record.SequencedFunctions {
			continue
		}
		details := c.event.Collective
		switch {
		case hash.OK && details.Seq.OK:
			details.Match = key(hash.Value, uint64(c.function), details.Seq.Value)
		case p.firstOp.OK && p.ops > 0 && (hash.OK || size.OK && size == d.process.WorldSize()):
			details.Match, details.Inferred = key(hash.Value, uint64(c.function), p.firstOp.Value, place, c.count), true
		}
		place++
	}
}

func key(parts ...uint64) uint64 {
	digest := fnv.New64a()
	var word [8]byte
	for _, part := range parts {
		binary.LittleEndian.PutUint64(word[:], part)
		digest.Write(word[:])
	}
	return max(digest.Sum64(), 1)
}
