package outfile

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is Linux's own limit for one path.
const maxLinks = 40

// A place is a name in a folder that is held open, so that no later change to the path moves it.
type place struct {
	dir  int
	name string
	// existing is nil if nothing has the name.
	existing *unix.Stat_t
	// shared is set where dir is a Folder's, which closes it.
	shared bool
}

func (p *place) close() {
	if !p.shared {
		_ = unix.Close(p.dir)
	}
}

// resolve finds the place that path names.
func resolve(path string) (*place, error) {
	p := &place{dir: unix.AT_FDCWD}
	if err := p.walk(path); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// walk takes one component at a time and follows links itself, to see who owns each.
func (p *place) walk(path string) error {
	if !strings.HasPrefix(path, "/") {
		path = "./" + path
	}
	for links := 0; links <= maxLinks; {
		if strings.HasPrefix(path, "/") {
			if err := p.enter("/", 0); err != nil {
				return err
			}
		}
		name, rest, isFolder := strings.Cut(strings.TrimLeft(path, "/"), "/")
		if name == "" {
			return unix.EISDIR
		}
		path = strings.TrimLeft(rest, "/")

		var stat unix.Stat_t
		err := unix.Fstatat(p.dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		if errors.Is(err, unix.ENOENT) && !isFolder {
			p.name = name
			return nil
		}
		if err != nil {
			return err
		}

		flags := unix.O_NOFOLLOW
		if fileType(&stat) == unix.S_IFLNK {
			target, owner, err := readLink(p.dir, name)
			if err != nil {
				return err
			}
			if !trusted(owner) {
				return fmt.Errorf("%q is a symbolic link that belongs to another user (uid %d): give the real path, or choose another", name, owner)
			}
			if !holdsKernelLinks(p.dir) {
				if isFolder {
					target += "/" + path
				}
				path = target
				links++
				continue
			}
			flags = 0
		}
		if !isFolder {
			p.name, p.existing = name, &stat
			return nil
		}
		if err := p.enter(name, flags); err != nil {
			return err
		}
	}
	return unix.ELOOP
}

func (p *place) enter(name string, flags int) error {
	fd, err := openat(p.dir, name, searchOnly|unix.O_DIRECTORY|flags, 0)
	if err != nil {
		return err
	}
	p.close()
	p.dir = fd
	return nil
}

func openat(dir int, name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_CLOEXEC, mode)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func fileType(stat *unix.Stat_t) int { return int(stat.Mode & unix.S_IFMT) }
