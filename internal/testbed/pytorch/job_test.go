//go:build linux

package pytorch

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
)

// addressesOf returns both ends of the TCP and UDP sockets of a process, except for a listener's peer.
//
//nolint:staticcheck // procfs recommends netlink for its speed, which is not worth a dependency here.
func addressesOf(t *testing.T, pid int) (addresses []net.IP) {
	t.Helper()
	system, err := procfs.NewDefaultFS()
	must(t, err)
	process, err := system.Proc(pid)
	must(t, err)
	files, err := process.FileDescriptorTargets()
	must(t, err)
	tcp, err := system.NetTCP()
	must(t, err)
	udp, err := system.NetUDP()
	must(t, err)
	tcp6, _ := system.NetTCP6() // the kernel may lack IPv6
	udp6, _ := system.NetUDP6()
	for _, socket := range slices.Concat(tcp, tcp6, procfs.NetTCP(udp), procfs.NetTCP(udp6)) {
		if !slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			continue
		}
		addresses = append(addresses, socket.LocalAddr)
		if socket.RemPort != 0 {
			addresses = append(addresses, socket.RemAddr)
		}
	}
	return addresses
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPyTorchOnTheSimulator(t *testing.T) {
	job := Start(t, Options{Arguments: []string{"--steps=2"}})
	must(t, job.Run())

	t.Run("stays_on_loopback", func(t *testing.T) {
		for _, pid := range append([]int{job.PID}, job.RankPIDs...) {
			addresses := addressesOf(t, pid)
			if len(addresses) == 0 || slices.ContainsFunc(addresses, func(ip net.IP) bool { return !ip.IsLoopback() }) {
				t.Errorf("process %d has sockets at %v", pid, addresses)
			}
		}
	})

	t.Run("collectives_wait_for_their_peers", func(t *testing.T) {
		var starts, ends [2][]int64
		for rank := range starts {
			truth, err := job.TruthAfterGate(rank)
			must(t, err)
			for _, work := range truth.Device {
				if work.HasCollectives {
					starts[rank], ends[rank] = append(starts[rank], work.Start), append(ends[rank], work.End)
				}
			}
			recorded, err := job.FlightRecord(rank)
			must(t, err)
			if len(recorded) == 0 || len(recorded) != len(starts[rank]) {
				t.Fatalf("rank %d recorded %d collectives, and ran %d with known peers", rank, len(recorded), len(starts[rank]))
			}
		}
		for i := range starts[0] {
			if min(ends[0][i], ends[1][i]) < max(starts[0][i], starts[1][i]) {
				t.Errorf("collective %d ended on one rank before it began on the other", i)
			}
		}
	})

	// Kill waits until nobody holds the job's output, and the data workers have inherited it.
	t.Run("dies_whole", func(t *testing.T) { must(t, job.Kill()) })
}
