// Package launch starts a command as the user who ran sudo.
package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"github.com/gtrace/gtrace/internal/outfile"
)

// Prepare returns the command, not yet started, with gtrace's standard input and outputs.
func Prepare(arguments []string) (*exec.Cmd, error) {
	if _, err := exec.LookPath(arguments[0]); errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf(`%q is not on PATH, which sudo resets: give its full path, or use sudo -E env PATH="$PATH" gtrace`,
			arguments[0])
	} else if err != nil {
		return nil, Explain(arguments[0], err)
	}
	command := exec.Command(arguments[0], arguments[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	uid, gid := outfile.Owner()
	if uid == os.Geteuid() {
		return command, nil
	}
	credential := &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	command.Env = os.Environ()
	if name := os.Getenv("SUDO_USER"); name != "" {
		command.Env = append(command.Env, "USER="+name, "LOGNAME="+name)
	}
	home, groups := account(uid)
	if home != "" {
		command.Env = append(command.Env, "HOME="+home)
	}
	credential.Groups = groups
	return command, nil
}

// Explain words the reason why a command cannot be started.
func Explain(name string, err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("cannot start %s: %w: name a program that you can run", name, err)
}

// account returns a user's home and groups. A group often gives access to the GPUs.
func account(uid int) (home string, groups []uint32) {
	var ids []string
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		home = u.HomeDir
		ids, _ = u.GroupIds() // without them the command still has the user's main group
	} else {
		home, ids = directoryAccount(uid)
	}
	for _, id := range ids {
		if n, err := strconv.ParseUint(id, 10, 32); err == nil {
			groups = append(groups, uint32(n))
		}
	}
	return home, groups
}

// directoryAccount asks the system's tools. A cluster keeps its users in LDAP or the like, and a
// static binary reads only /etc/passwd.
func directoryAccount(uid int) (home string, groups []string) {
	entry, _ := exec.Command("/usr/bin/getent", "passwd", strconv.Itoa(uid)).Output() // it may know no such user
	if fields := strings.Split(string(entry), ":"); len(fields) > 5 {
		home = fields[5]
	}
	list, _ := exec.Command("/usr/bin/id", "-G", strconv.Itoa(uid)).Output()
	return home, strings.Fields(string(list))
}

// Status returns an ended command's exit status, as a shell gives it.
func Status(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
