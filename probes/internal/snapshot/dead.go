//go:build linux

package snapshot

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/ncclstate"
)

// maxPID is the kernel's PID_MAX_LIMIT.
const maxPID = 1 << 22

// A neighbour is any process of this machine's.
type neighbour struct {
	// ownPID is the one that it has in its own pid namespace, which is "" if that could not be read.
	ownPID, parent     int
	namespace, command string
	// status is set for a zombie.
	status *int
}

func readNeighbours() map[int]neighbour {
	all, _ := procfs.AllProcs() // the caller has listed them before
	neighbours := map[int]neighbour{}
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil {
			continue
		}
		n := neighbour{ownPID: p.PID, parent: stat.PPID, command: stat.Comm}
		if status, err := p.NewStatus(); err == nil && len(status.NSpids) > 0 {
			n.ownPID = int(status.NSpids[len(status.NSpids)-1])
		}
		n.namespace, _ = os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.PID))
		if stat.State == "Z" && stat.NumThreads == 1 {
			n.status = exitStatus(p.PID)
		}
		neighbours[p.PID] = n
	}
	return neighbours
}

// exitStatus reads the 52nd field of stat. The second, a name in brackets, may hold spaces.
func exitStatus(pid int) *int {
	const place = 52 - 3
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // it may have been reaped
	if fields := strings.Fields(string(line[strings.LastIndexByte(string(line), ')')+1:])); len(fields) > place {
		if status, err := strconv.Atoi(fields[place]); err == nil {
			return &status
		}
	}
	return nil
}

// A naming is how one release of NCCL names the processes of one pid namespace.
type naming struct {
	hash      ncclstate.Hash
	namespace string
}

// A listing is a communicator's entry for another rank on this host.
type listing struct {
	witness *process
	comm    uint64
	rank    int
}

// findDead goes by NCCL's tables of ranks, and where there are none, by zombies among a rank's siblings.
func (s *Snapshot) findDead() {
	neighbours := readNeighbours()
	listings := map[naming]map[uint64][]listing{}
	for _, p := range s.processes {
		own, listed := neighbours[p.info.PID], false
		if p.ended || own.namespace == "" {
			continue
		}
		for _, c := range p.comms {
			peers, hash := c.Peers(own.ownPID, own.namespace)
			n := naming{hash, own.namespace}
			for _, peer := range peers {
				if listed = true; listings[n] == nil {
					listings[n] = map[uint64][]listing{}
				}
				listings[n][peer.Process] = append(listings[n][peer.Process], listing{p, c.State.Handle, peer.Rank})
			}
		}
		if !listed && len(p.comms) > 0 {
			p.findZombies(own, neighbours)
		}
	}
	for n, sought := range listings {
		n.findDead(sought, neighbours)
	}
}

func (p *process) findZombies(own neighbour, neighbours map[int]neighbour) {
	const maxZombies = 64
	for _, n := range neighbours {
		if n.status != nil && *n.status != 0 && n.parent == own.parent && n.command == own.command && len(p.dead) < maxZombies {
			p.dead = append(p.dead, record.DeadState{PID: n.ownPID, Status: n.status})
		}
	}
}

// findDead calls a rank dead only once it has found the pid that gives its name. A name that no pid gives is
// from another pid namespace, whose processes gtrace may not see.
func (n naming) findDead(sought map[uint64][]listing, neighbours map[int]neighbour) {
	report := func(pid int, status *int) {
		for _, l := range sought[n.hash.Of(pid, n.namespace)] {
			l.witness.dead = append(l.witness.dead, record.DeadState{PID: pid, Comm: l.comm, Rank: l.rank, Status: status})
		}
	}
	for _, other := range neighbours {
		if other.namespace == n.namespace || other.namespace == "" {
			if other.status != nil {
				report(other.ownPID, other.status)
			}
			delete(sought, n.hash.Of(other.ownPID, n.namespace))
		}
	}
	for pid := 1; pid < maxPID && len(sought) > 0; pid++ {
		if name := n.hash.Of(pid, n.namespace); sought[name] != nil {
			report(pid, nil)
			delete(sought, name)
		}
	}
}
