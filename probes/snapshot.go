//go:build linux

package probes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gtrace/gtrace/probes/internal/child"
	"github.com/gtrace/gtrace/probes/internal/privilege"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/snapshot"
)

// Snapshot writes one whole capture of the state of the ranks: their communicators, queues and threads. It
// attaches no probe, and of the options it takes only PIDs, All and NoStacks.
//
// It watches for what moves until every rank has, which takes a second, or else for as long as it is told. When
// ctx is done, it writes what it has.
func Snapshot(ctx context.Context, options Options, longest time.Duration, out io.Writer) error {
	if options.All == (len(options.PIDs) > 0) {
		return errors.New("give either PIDs or All")
	}
	roots, err := findRoots(options.PIDs)
	if err != nil {
		return err
	}
	pids, err := proc.Family(roots)
	if options.All {
		pids, err = proc.All()
	}
	if err != nil {
		return fmt.Errorf("list processes: %w", err)
	}
	s := snapshot.Open(ctx, slices.DeleteFunc(pids, child.Is))
	defer s.Close()
	switch {
	case len(s.Denied) > 0 && (len(privilege.Missing(privilege.Reading...)) > 0 || s.Empty() && !options.All):
		return unreadableError(s.Denied[0])
	case s.Empty() && options.All:
		return errors.New("no process on this machine uses a GPU: in a container, share the host's pids and make it privileged")
	case s.Empty():
		return errors.New("none of these processes or their descendants uses a GPU: gtrace check lists those that do")
	}
	s.Watch(ctx, longest, !options.NoStacks)
	return s.Write(out)
}

func unreadableError(pid int) error {
	return fmt.Errorf("pid %d cannot be read; %s", pid, privilege.Cure(privilege.Reading...))
}
