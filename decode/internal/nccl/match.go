package nccl

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/gtrace/gtrace/internal/record"
)

// match gives each call of a plan a key that is the same on all of its ranks.
//
// NCCL's hash and sequence number make an exact one. Without a sequence, the communicator's count
// of collectives serves: it is absolute too, so it does not matter when each rank was attached.
// Without a hash, only a communicator that spans the job can be told from its siblings.
func (d *Decoder) match(p *plan, calls []*call) {
	hash, size := p.comm.Hash, p.comm.Ranks
	counted := p.firstOp.OK && p.ops > 0 && !p.sequence[0].OK && (hash.OK || size.OK && size == d.process.WorldSize())
	place := uint64(0)
	for _, c := range calls {
		switch details := c.event.Collective; {
		case hash.OK && details.Seq.OK:
			details.Match = key(hash.Value, uint64(c.function), details.Seq.Value)
			p.comm.order.restart(details.Match)
		case counted && c.function < record.SequencedFunctions:
			details.Match, details.Inferred = key(hash.Value, uint64(c.function), p.firstOp.Value, place, c.count), true
			p.comm.order.restart(details.Match)
			place++
		}
	}
	for _, c := range calls {
		if c.event.Collective.Match == 0 {
			p.comm.order.match(c)
		}
	}
}

// An order matches the calls that NCCL does not count, such as sends and receives, by their place
// after a point that all ranks share: a matched collective, or the communicator's creation.
type order struct {
	// since is that point's key, or 0 if there is none.
	since uint64
	seen  map[route]uint64
}

// A route is a type of collective, or one side of a transfer with both its ends.
type route struct {
	function record.NCCLFunction
	from, to int
}

func (o *order) restart(since uint64) {
	o.since = since
	clear(o.seen)
}

func (o *order) match(c *call) {
	details, r := c.event.Collective, route{function: c.function}
	switch {
	case o.since == 0 || record.PutSignal <= c.function && c.function <= record.WaitSignal: // one-sided calls have no partner
		return
	case c.function == record.Send:
		r = route{record.Send, c.comm.Rank.Value, details.Peer.Value}
	case c.function == record.Recv:
		r = route{record.Recv, details.Peer.Value, c.comm.Rank.Value}
	}
	if o.seen == nil {
		o.seen = map[route]uint64{}
	}
	o.seen[r]++
	shared := r.function
	if shared == record.Recv {
		shared = record.Send
	}
	details.Match, details.Inferred = key(o.since, uint64(shared), uint64(r.from), uint64(r.to), o.seen[r], c.event.Bytes.Value), true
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
