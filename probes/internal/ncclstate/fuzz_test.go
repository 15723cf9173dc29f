//go:build linux

package ncclstate

import (
	"os"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/probe"
	"github.com/gtrace/gtrace/probes/internal/resident"
)

func FuzzCommunicators(f *testing.F) {
	// The layout is made up: a list, a communicator, its table of ranks, its proxy and one operation.
	const list, comm, peers, proxy, op, end, base = 8, 32, 176, 224, 232, 256, fuzzing.Base
	word := func(offset int) probe.Member { return probe.Member{Offset: offset, Size: 8} }
	half := func(offset int) probe.Member { return probe.Member{Offset: offset, Size: 4} }
	layout := nccl.StateLayout{
		List: list, ListSize: list + 8, Size: peers - comm, EndMagic: word(peers - comm - 8),
		Rank: half(8), Ranks: half(12), Name: word(16), Peers: word(24), Proxy: word(32), Abort: word(40), InitState: half(48),
		Sequence: probe.Member{Offset: 56, Size: 40}, Shared: word(96), SharedTotal: word(0), SharedUsers: half(8),
		PeerSize: 24, PeerHost: word(0), PeerPID: word(8), PeerComm: word(16),
		ProxyActive: word(0), OpNext: word(0), OpNextOfPeer: word(8), OpCount: word(16),
	}
	own := fuzzing.NewMemory(f, 4096)
	memory, err := resident.Open(os.Getpid())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(memory.Close)
	listed := func(image []byte, hasMagic bool) []*Comm {
		own.Fill(image)
		layout.HasMagic = hasMagic
		return Library{&layout, memory, own.Address}.Listed()
	}
	seed := fuzzing.Words(end, map[int]uint64{
		list: base + 24, list + 8: 1, 24: base + comm, comm: magic, peers - 8: magic,
		comm + 8: 2 << 32, comm + 16: base + comm, comm + 24: base + peers, comm + 32: base + proxy,
		peers + 8: 5, peers + 16: base + comm, proxy: base + op,
	})
	for _, hasMagic := range []bool{true, false} {
		if len(listed(seed, hasMagic)) != 1 {
			f.Fatal("the seed has no communicator")
		}
		f.Add(seed, hasMagic)
	}
	f.Fuzz(func(t *testing.T, image []byte, hasMagic bool) {
		fuzzing.LimitMemory(t, 256)
		for _, c := range listed(image, hasMagic) {
			found, _ := c.Peers(1, "pid:[1]")
			if s := c.State; s.Rank < 0 || s.Rank >= s.Ranks || len(found) >= s.Ranks {
				t.Errorf("rank %d of %d has %d peers", s.Rank, s.Ranks, len(found))
			}
		}
	})
}
