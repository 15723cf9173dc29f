package outfile

import "golang.org/x/sys/unix"

// publishExclusively gives the file its name, or fails with EEXIST. The file system decides, so of two
// hosts that share a folder only one succeeds. Abort removes the temporary name.
func (f *File) publishExclusively() error {
	dir, name := f.place.dir, f.place.name
	if f.unnamed {
		return linkUnnamed(f.file, dir, name)
	}
	// NFS may report a failure for a link that it made, if its first reply was lost.
	if unix.Linkat(dir, f.temporary, dir, name, 0) == nil || f.hasName() {
		return nil
	}
	return f.claimAndRename()
}

func (f *File) hasName() bool {
	var own, named unix.Stat_t
	return unix.Fstat(int(f.file.Fd()), &own) == nil &&
		unix.Fstatat(f.place.dir, f.place.name, &named, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		own.Dev == named.Dev && own.Ino == named.Ino
}

// claimAndRename needs no hard links. The name is an empty file for a moment.
func (f *File) claimAndRename() error {
	dir, name := f.place.dir, f.place.name
	fd, err := openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_ = unix.Close(fd)
	if err := unix.Renameat(dir, f.temporary, dir, name); err != nil {
		_ = unix.Unlinkat(dir, name, 0)
		return err
	}
	f.temporary = ""
	return nil
}
