//go:build linux

// Package cluster runs the cluster managers that gtrace is started by: Slurm, Open MPI and Kubernetes.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

const timeout = time.Minute

// A Cluster is Debian's Slurm and Open MPI on a login host, node0 and node1. Each has its own host name
// and pids, and they share a network that has only loopback. All that runs on it ends with the test.
type Cluster struct {
	login string // the pid of the login host's first process
	env   []string
}

// Start returns once both nodes are idle. The programs in bin are on every PATH, sudo's too.
func Start(t testing.TB, bin string) *Cluster {
	t.Helper()
	testbed.RequireRoot(t)
	check(t, install())
	dir, err := os.MkdirTemp("", "gtrace-cluster-") // t.TempDir is too long for sockets
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	env := []string{
		"PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "TMPDIR=" + dir,
		"SLURM_CONF=" + filepath.Join(dir, "slurm.conf"),
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_plm_rsh_agent=" + testbed.Testdata("cluster", "ssh.sh"), "OMPI_MCA_plm_rsh_no_tree_spawn=1",
		"OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_hwloc_base_binding_policy=none",
	}
	daemons, err := testbed.StartProcess([]string{"unshare", "--pid", "--net", "--uts", "--mount-proc", "--kill-child",
		testbed.Testdata("cluster", "start.sh"), dir, bin}, env)
	check(t, err)
	t.Cleanup(func() { check(t, daemons.Kill()) })
	check(t, daemons.Await("idle nodes", timeout, func(lines []string) bool { return slices.Contains(lines, "ready") }))
	child, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", daemons.PID()))
	check(t, err)
	return &Cluster{strings.TrimSpace(string(child)), env}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func install() error {
	return errors.Join(
		testbed.NeedDaemon("munged", "munge"), testbed.NeedDaemon("slurmctld", "slurmctld"), testbed.NeedDaemon("slurmd", "slurmd"),
		testbed.Need("srun", "slurm-client"), testbed.Need("mpirun.openmpi", "openmpi-bin"),
		testbed.Need("ip", "iproute2"), testbed.Need("sudo", "sudo"))
}

// Shell runs a command line on the login host, in a folder, and returns all that it printed. It fails
// the test unless the status is 0.
func (c *Cluster) Shell(t testing.TB, dir, line string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	command := exec.CommandContext(ctx, "nsenter", "--target", c.login, "--pid", "--net", "--uts", "--mount",
		"env", "--chdir", dir, "sh", "-c", line)
	command.Env, command.WaitDelay = c.env, time.Second
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}
