package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// DraftSuffix ends the name of a folder that WriteSubfolder has not completed. It starts with a dot.
const DraftSuffix = ".tmp"

// A Content is a file's name and its bytes, in pieces.
type Content struct {
	Name   string
	Pieces [][]byte
}

// WriteSubfolder makes a folder with these files appear in f, whole or not at all.
func (f *Folder) WriteSubfolder(name string, contents []Content) error {
	parent, draftName := int(f.dir.Fd()), "."+name+DraftSuffix
	if err := unix.Mkdirat(parent, draftName, 0o777); err != nil {
		return explain(filepath.Join(f.path, name), err)
	}
	draft, err := f.subfolder(draftName)
	if err != nil {
		return err
	}
	defer draft.Close()
	draft.path = filepath.Join(f.path, name)
	if err = draft.fill(contents); err == nil {
		// A rename replaces no file, and no folder that holds anything.
		if err = unix.Renameat(parent, draftName, parent, name); err == nil {
			return nil
		}
		err = explain(draft.path, err)
	}
	for m := range draft.files {
		m.Abort()
	}
	for _, name := range draft.committed {
		_ = unix.Unlinkat(int(draft.dir.Fd()), name, 0)
	}
	_ = unix.Unlinkat(parent, draftName, unix.AT_REMOVEDIR)
	return err
}

type subfolder struct {
	Folder
	committed []string
}

// subfolder refuses a link, and a folder of another user's.
func (f *Folder) subfolder(name string) (*subfolder, error) {
	path := filepath.Join(f.path, name)
	fd, err := openat(int(f.dir.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, explain(path, err)
	}
	sub := &subfolder{Folder: Folder{path: path, dir: os.NewFile(uintptr(fd), path), files: map[*Member]struct{}{}}}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || !f.mayHaveMade(stat.Uid) {
		sub.Close()
		return nil, fmt.Errorf("cannot write %s: it belongs to another user: choose a folder that only you can write", path)
	}
	return sub, nil
}

// mayHaveMade allows for a file system that gives root's files to someone else, as NFS can.
func (f *Folder) mayHaveMade(uid uint32) bool { return trusted(uid) || uid == f.maker }

func (s *subfolder) fill(contents []Content) error {
	// Another folder may have been moved to the name since it was made, and must not be given away.
	if names, err := s.Names(); err != nil || len(names) > 0 {
		return errors.Join(err, fmt.Errorf("cannot write %s: something else has written it meanwhile: choose another folder", s.path))
	}
	// The files have no names until all are written, so that little is left if gtrace is killed.
	var members []*Member
	for _, content := range contents {
		member, err := s.Create()
		if err != nil {
			return err
		}
		for _, piece := range content.Pieces {
			if _, err := member.Write(piece); err != nil {
				return err
			}
		}
		members = append(members, member)
	}
	for i, member := range members {
		if err := member.CommitAs(contents[i].Name); err != nil {
			return err
		}
		s.committed = append(s.committed, contents[i].Name)
	}
	if err := giveToOwner(s.dir); err != nil {
		return explain(s.path, err)
	}
	return nil
}

// SubfolderSize returns the bytes in a folder of the owner's that holds nothing but regular files with
// these names. For anything else it fails.
func (f *Folder) SubfolderSize(name string, files []string) (int64, error) {
	sub, err := f.subfolder(name)
	if err != nil {
		return 0, err
	}
	defer sub.Close()
	_, size, err := sub.holdsOnly(files)
	return size, err
}

// RemoveSubfolder removes what SubfolderSize accepts, and nothing else.
func (f *Folder) RemoveSubfolder(name string, files []string) error {
	sub, err := f.subfolder(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	names, _, err := sub.holdsOnly(files)
	if err != nil {
		return err
	}
	for _, file := range names {
		err = errors.Join(err, unix.Unlinkat(int(sub.dir.Fd()), file, 0))
	}
	if err == nil {
		err = unix.Unlinkat(int(f.dir.Fd()), name, unix.AT_REMOVEDIR)
	}
	if err != nil {
		return &fs.PathError{Op: "remove", Path: sub.path, Err: err}
	}
	return nil
}

func (s *subfolder) holdsOnly(files []string) (names []string, size int64, err error) {
	if names, err = s.Names(); err != nil {
		return nil, 0, err
	}
	for _, name := range names {
		var stat unix.Stat_t
		isTemporary := strings.HasPrefix(name, ".gtrace-") && strings.HasSuffix(name, ".tmp")
		if !isTemporary && !slices.Contains(files, name) ||
			unix.Fstatat(int(s.dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || fileType(&stat) != unix.S_IFREG {
			return nil, 0, fmt.Errorf("%s holds %q, which gtrace did not write", s.path, name)
		}
		size += stat.Size
	}
	return names, size, nil
}
