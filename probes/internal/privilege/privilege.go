//go:build linux

// Package privilege says which capabilities gtrace lacks. It only words what the kernel has refused:
// whether something is allowed is found by trying it.
package privilege

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A Capability is one of the kernel's, and the wider one that stands in for it.
type Capability struct {
	name        string
	own, within uint
}

// The capabilities that some part of gtrace needs.
var (
	Admin       = Capability{"CAP_SYS_ADMIN", unix.CAP_SYS_ADMIN, unix.CAP_SYS_ADMIN}
	BPF         = Capability{"CAP_BPF", unix.CAP_BPF, unix.CAP_SYS_ADMIN}
	Perfmon     = Capability{"CAP_PERFMON", unix.CAP_PERFMON, unix.CAP_SYS_ADMIN}
	MappedFiles = Capability{"CAP_CHECKPOINT_RESTORE", unix.CAP_CHECKPOINT_RESTORE, unix.CAP_SYS_ADMIN}
	Ptrace      = Capability{"CAP_SYS_PTRACE", unix.CAP_SYS_PTRACE, unix.CAP_SYS_PTRACE}
	ReadAny     = Capability{"CAP_DAC_READ_SEARCH", unix.CAP_DAC_READ_SEARCH, unix.CAP_DAC_OVERRIDE}
	LockMemory  = Capability{"CAP_IPC_LOCK", unix.CAP_IPC_LOCK, unix.CAP_IPC_LOCK}
)

// Reading is what it takes to read the memory and the mapped files of another user's process.
var Reading = []Capability{MappedFiles, Ptrace, ReadAny}

// Held reports whether gtrace has the capability, or cannot tell.
func (c Capability) Held() bool {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return true
	}
	effective := uint64(sets[1].Effective)<<32 | uint64(sets[0].Effective)
	return effective&(1<<c.own|1<<c.within) != 0
}

// Missing returns the names of those that gtrace lacks.
func Missing(needs ...Capability) (names []string) {
	for _, c := range needs {
		if !c.Held() {
			names = append(names, c.name)
		}
	}
	return names
}

// Cure says what to do about a refusal of something that has these needs.
func Cure(needs ...Capability) string {
	missing := Missing(needs...)
	if len(missing) == 0 {
		// Some kernels ask for it in place of the narrower ones.
		missing = Missing(Admin)
	}
	list := strings.Join(missing, " and ")
	list = strings.Replace(list, " and ", ", ", max(len(missing)-2, 0))
	switch {
	case len(missing) == 0:
		return "gtrace has the capabilities, so a user namespace, a seccomp filter, a security module or a file system that does not trust root (NFS, FUSE) is in the way: " +
			"in a container, make it privileged"
	case os.Geteuid() == 0:
		return "gtrace lacks " + list + ": grant that, or in a container, make it privileged"
	default:
		return "this needs root, or else " + list + ": run gtrace with sudo, or grant that"
	}
}

// Explain adds the Cure to a refusal, and returns any other error as it is.
func Explain(err error, needs ...Capability) error {
	if !errors.Is(err, os.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w; %s", err, Cure(needs...))
}
