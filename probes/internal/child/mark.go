//go:build linux

package child

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// mark is in the environment, so that a wrapper's children have it, and another gtrace sees it.
	mark = "GTRACE_CHILD=1"
	// memory covers the time in which word of a process that has ended may still arrive.
	memory = 5 * time.Second
)

var recent = struct {
	sync.Mutex
	started map[int]time.Time
}{started: map[int]time.Time{}}

func remember(pid int) {
	recent.Lock()
	defer recent.Unlock()
	maps.DeleteFunc(recent.started, func(_ int, at time.Time) bool { return time.Since(at) > memory })
	recent.started[pid] = time.Now()
}

// Is reports whether a process is some gtrace's nvidia-smi, or was started by this one a moment ago. Such a
// process may load a GPU library, but is no job.
func Is(pid int) bool {
	recent.Lock()
	at, started := recent.started[pid]
	recent.Unlock()
	if started && time.Since(at) <= memory {
		return true
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	// Any user could set the mark. And unlike the status, the environment is read under the process's locks.
	status, err := process.NewStatus()
	if err != nil || !strings.HasPrefix(status.Name, "nvidia-smi") || status.UIDs[0] != 0 && status.UIDs[0] != uint64(os.Getuid()) {
		return false
	}
	environment, _ := process.Environ() // one that cannot be read has no mark
	return slices.Contains(environment, mark)
}
