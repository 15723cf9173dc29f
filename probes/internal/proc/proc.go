//go:build linux

// Package proc reads what /proc says about processes.
package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
)

// CheckMount makes sure that /proc shows the pids of gtrace's own namespace.
func CheckMount() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another pid namespace: mount this one's, as unshare --mount-proc does")
	}
	return nil
}

// InFirstNamespace reports whether gtrace's pids are those by which drivers and tracepoints name processes.
func InFirstNamespace() bool {
	const first = 0xeffffffc // PROC_PID_INIT_INO
	var stat unix.Stat_t
	return unix.Stat("/proc/self/ns/pid", &stat) != nil || stat.Ino == first // a kernel that has only one lacks the file
}

// Leaders returns the processes that these process or thread ids belong to.
func Leaders(ids []int) ([]int, error) {
	var pids []int
	for _, id := range ids {
		process, err := procfs.NewProc(id)
		if err != nil {
			return nil, fmt.Errorf("no process has pid %d: gtrace check lists those that use a GPU", id)
		}
		status, err := process.NewStatus()
		if err != nil {
			return nil, fmt.Errorf("read the status of pid %d: %w", id, err)
		}
		pids = append(pids, status.TGID)
	}
	slices.Sort(pids)
	return slices.Compact(pids), nil
}

// All returns every process's pid.
func All() ([]int, error) {
	processes, err := procfs.AllProcs()
	pids := make([]int, len(processes))
	for i, p := range processes {
		pids[i] = p.PID
	}
	slices.Sort(pids)
	return pids, err
}

// Family returns these processes and all their descendants.
func Family(roots []int) ([]int, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	children := map[int][]int{}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	family := slices.Clone(roots)
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i])
	}
	slices.Sort(family)
	return slices.Compact(family), nil
}

// Describe returns what a capture says about a process, and the process's parent.
func Describe(pid int) (info record.ProcessInfo, parent int, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return info, 0, err
	}
	stat, err := process.Stat()
	if err != nil {
		return info, 0, err
	}
	host, _ := os.Hostname() // a host with no name is left without one
	info = record.ProcessInfo{Host: host, PID: pid, Start: stat.Starttime, Command: stat.Comm, Environment: map[string]string{}}
	environment, _ := process.Environ() // without it, the rank comes from the largest communicator
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		for _, pair := range record.RankVariables {
			if _, err := strconv.Atoi(value); err == nil && (name == pair.Rank || name == pair.Size) {
				info.Environment[name] = value
			}
		}
	}
	return info, stat.PPID, nil
}

// ErrMainThreadEnded is why a process for which MainThreadEnded holds cannot be traced.
var ErrMainThreadEnded = errors.New("its main thread has ended, and the kernel places uprobes only through that thread")

// MainThreadEnded reports whether a process lives on without its main thread.
func MainThreadEnded(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.State == "Z" && stat.NumThreads > 1
}

// Stopped reports whether a signal has stopped a process.
func Stopped(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.State == "T"
}

// HasThread reports whether a process has a thread of this name.
func HasThread(pid int, name string) bool {
	threads, _ := procfs.AllThreads(pid) // one that has ended has none
	return slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
		command, _ := thread.Comm()
		return command == name
	})
}

// ForkedWithoutExec reports whether a process still runs the program of the one that forked it.
func ForkedWithoutExec(pid int) bool {
	const forkNoExec = 0x40 // PF_FORKNOEXEC
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.Flags&forkNoExec != 0
}

// ShareMemory reports whether two processes have one address space, as they do between vfork and
// exec.
func ShareMemory(a, b int) bool {
	const compareMemory = 1 // KCMP_VM
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), compareMemory, 0, 0, 0)
	return errno == 0 && order == 0
}
