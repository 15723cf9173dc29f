package outfile

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Owner returns the user to whom files belong: under sudo the one who ran it, and otherwise the
// current one.
func Owner() (uid, gid int) {
	if os.Geteuid() == 0 {
		uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
		gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
		if uidErr == nil && gidErr == nil {
			return int(uid), int(gid)
		}
	}
	return os.Geteuid(), os.Getegid()
}

func trusted(uid uint32) bool {
	owner, _ := Owner()
	return uid == 0 || int(uid) == owner
}

func giveToOwner(f *os.File) error {
	uid, gid := Owner()
	if uid == os.Geteuid() {
		return nil
	}
	err := f.Chown(uid, gid)
	// Where root cannot give a file away (FAT, NFS, a user namespace), the trace is still wanted.
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
