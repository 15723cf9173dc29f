package agentlib

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// systemFolders are tried in turn, since a hardened machine has some read-only or noexec.
var systemFolders = []string{"/var/lib", "/usr/local/lib", "/opt", "/run"}

// InstallForEveryone puts the library where every user can load it and only root can change it. The
// file stays, since a job may start children long after gtrace has ended. Its folder is named after
// its content, so that those children get the same agent as their parent.
func InstallForEveryone() (path string, err error) {
	digest := sha256.Sum256(image)
	for _, folder := range systemFolders {
		if folder, err = filepath.EvalSymlinks(folder); err != nil {
			continue
		}
		dir := filepath.Join(folder, "gtrace", fmt.Sprintf("agent-%x", digest[:8]))
		if !onlyRootWrites(filepath.Join(dir, Name)) {
			continue
		}
		if path, err = Install(dir); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot keep the agent under any of %s, where it must be root's alone and loadable by all: "+
		"use sudo, or leave out --inject and give the command the variables of gtrace agent install DIR", strings.Join(systemFolders, ", "))
}

// onlyRootWrites also wants every user to be able to reach the path. Parts of it may not exist yet.
func onlyRootWrites(path string) bool {
	if parent := filepath.Dir(path); parent != path && !onlyRootWrites(parent) {
		return false
	}
	info, err := os.Lstat(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Uid == 0 && info.Mode().Perm()&0o022 == 0 && (!info.IsDir() || info.Mode().Perm()&0o001 != 0)
}
