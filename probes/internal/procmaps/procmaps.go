//go:build linux

// Package procmaps reads /proc/PID/maps. Package procfs refuses the whole list for an offset of 2^63 or
// more, and AMD's driver maps its doorbells at such offsets.
package procmaps

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// An Entry is one mapping.
type Entry struct {
	Start, End, Offset uint64
	// Inode is 0 for memory that has no file.
	Device, Inode                           uint64
	Readable, Writable, Executable, Private bool
	// Path lacks the kernel's mark on a deleted file.
	Path string
}

// Read returns a process's mappings, by address.
func Read(pid int) ([]Entry, error) {
	list, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	return parse(string(list))
}

func parse(list string) (entries []Entry, _ error) {
	for line := range strings.Lines(list) {
		e, ok := parseLine(strings.TrimSuffix(line, "\n"))
		if !ok {
			return nil, fmt.Errorf("cannot read the mapping %q", line)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func parseLine(line string) (e Entry, ok bool) {
	fields := strings.SplitN(line, " ", 6)
	if len(fields) < 5 || len(fields[1]) != len("rwxp") {
		return e, false
	}
	ok = true
	number := func(digits string, base int) uint64 {
		n, err := strconv.ParseUint(digits, base, 64)
		ok = ok && err == nil
		return n
	}
	start, end, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	access := fields[1]
	e = Entry{
		Start: number(start, 16), End: number(end, 16), Offset: number(fields[2], 16),
		Device: unix.Mkdev(uint32(number(major, 16)), uint32(number(minor, 16))), Inode: number(fields[4], 10),
		Readable: access[0] == 'r', Writable: access[1] == 'w', Executable: access[2] == 'x', Private: access[3] == 'p',
	}
	if len(fields) == 6 {
		e.Path = strings.TrimSuffix(strings.TrimLeft(fields[5], " "), " (deleted)")
	}
	return e, ok
}
