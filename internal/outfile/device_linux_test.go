package outfile

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/testbed"
)

// The test makes its own devices, so that a bug cannot replace the machine's.
func TestDevicesAreWrittenToAndKept(t *testing.T) {
	underSudo(t)
	inNewFolder(t)
	err := errors.Join(
		unix.Mknod("null", unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3))),
		unix.Mknod("full", unix.S_IFCHR|0o600, int(unix.Mkdev(1, 7))),
	)
	var fs unix.Statfs_t
	must(t, unix.Statfs(".", &fs))
	if err != nil || fs.Flags&unix.ST_NODEV != 0 {
		testbed.Skip(t, "TMPDIR does not allow devices")
	}

	var stat unix.Stat_t
	must(t, start(t, "null").Commit(), unix.Lstat("null", &stat))
	if fileType(&stat) != unix.S_IFCHR || stat.Uid != 0 {
		t.Errorf("the device now has mode %o and owner %d", stat.Mode, stat.Uid)
	}

	f, err := Create("full")
	must(t, err)
	defer f.Abort()
	if _, err := f.Write([]byte("new")); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Errorf("Write = %v", err)
	}
}
