//go:build linux

package tracepoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// openEvents returns the events folder of tracefs.
func openEvents(sysfs string) (*os.Root, error) {
	var refused error
	for _, dir := range []string{"kernel/tracing", "kernel/debug/tracing"} {
		dir = filepath.Join(sysfs, dir)
		if isAutomount(dir) {
			continue
		}
		events, err := os.OpenRoot(filepath.Join(dir, "events"))
		if err == nil {
			return events, nil
		} else if !errors.Is(err, fs.ErrNotExist) && refused == nil {
			refused = err
		}
	}
	events, err := mountPrivately()
	switch {
	case err == nil:
		return events, nil
	case refused != nil:
		return nil, refused
	case errors.Is(err, unix.ENODEV):
		return nil, errors.New("this kernel has no tracefs")
	}
	return nil, fmt.Errorf("mount tracefs: %w; mount it on %s", err, filepath.Join(sysfs, "kernel/tracing"))
}

// isAutomount reports whether looking into a folder would have debugfs mount tracefs there for good.
func isAutomount(dir string) bool {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var stat unix.Statfs_t
	return unix.Fstatfs(fd, &stat) == nil && stat.Type == unix.DEBUGFS_MAGIC
}

// mountPrivately makes a mount that is attached nowhere, and goes with its last descriptor.
func mountPrivately() (*os.Root, error) {
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(mount)
	return os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d/events", mount))
}
