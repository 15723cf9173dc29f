package testbed

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
)

// NodeName returns the host name of a fake node.
func NodeName(node int) string { return fmt.Sprint("node", node) }

// NodeOf returns the fake node that a rank runs on.
func (o Options) NodeOf(rank int) int { return rank / cmp.Or(o.RanksPerNode, maxRanks) }

// OnNode returns a command that runs under a fake node's host name, and keeps its pid. It needs root.
func OnNode(node int, command ...string) *exec.Cmd {
	enter := []string{"--uts", "sh", "-c", `hostname "$0" && exec "$@"`, NodeName(node)}
	return exec.Command("unshare", slices.Concat(enter, command)...)
}

// Nodes returns the number of fake nodes.
func (j *Job) Nodes() int { return j.Options.NodeOf(j.Options.Ranks-1) + 1 }

// PIDsOn returns the pids of a fake node's ranks, as -p takes them.
func (j *Job) PIDsOn(node int) (list string) {
	for rank, pid := range j.RankPIDs {
		if j.Options.NodeOf(rank) == node {
			list += fmt.Sprint(",", pid)
		}
	}
	return list[1:]
}
