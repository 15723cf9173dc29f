package testbed

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// AgentVariables has a gtrace binary install its agent in dir, and returns the NAME=VALUE lines that
// make a job load it. They take no account of this process's own environment.
func AgentVariables(gtrace, dir string) ([]string, error) {
	var stderr bytes.Buffer
	install := exec.Command(gtrace, "agent", "install", dir)
	install.Env, install.Stderr = []string{}, &stderr
	lines, err := install.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", install, err, &stderr)
	}
	return strings.Fields(string(lines)), nil
}

// OldGlibc returns a system root for x86_64 or aarch64 with glibc 2.28, the oldest that the agent loads on.
func OldGlibc(processor string) (string, error) {
	platform := "linux-" + strings.TrimPrefix(processor, "x86_")
	prefix, err := Conda("glibc-"+processor, "sysroot_"+platform+"=2.28", "kernel-headers_"+platform+"=4.18.0")
	return filepath.Join(prefix, processor+"-conda-linux-gnu/sysroot"), err
}
