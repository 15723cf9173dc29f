// Package input reads the captures, driver's logs or i915-perf recordings that a command names, as one stream of events.
package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/oa"
	"github.com/gtrace/gtrace/internal/smi"
)

// logPreamble is how far into a file that was not named gtrace looks for an event of AMD's driver.
const logPreamble = 1 << 20

// Find returns the captures among these files and folders. Of copies, it takes the longest.
// A folder's are found by their content, at any depth, and one that has none stands for its i915-perf
// recordings, or else for its logs of AMD's driver. The name - stands for standard input.
func Find(names []string) ([]string, error) {
	found := distinct{byStart: map[string][]int{}}
	for _, name := range names {
		if name == "-" {
			name = "/dev/stdin"
		}
		info, err := os.Stat(name)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w: name a capture, or a folder of them", name, cause(err))
		}
		if !info.IsDir() {
			found.add(name, info)
		} else if err := findInFolder(name, found.add); err != nil {
			return nil, err
		}
	}
	return found.paths, nil
}

func findInFolder(folder string, add func(string, os.FileInfo)) error {
	// A log beside captures has most likely been made from them.
	for _, wanted := range []func(string) bool{isCapture, isRecording, isLog} {
		found := false
		// The separator makes the walk follow a folder that is itself a link.
		err := filepath.WalkDir(folder+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && wanted(path) {
				add(path, info)
				found = true
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("search %s: %w", folder, err)
		}
		if found {
			return nil
		}
	}
	return fmt.Errorf("%s holds no capture: record one with sudo gtrace -p PID", folder)
}

// isCapture goes by the name too: one that is damaged or unreadable must give an error, and not be
// passed over.
func isCapture(path string) bool {
	return filepath.Ext(path) == ".gtrace" || capture.HasMagic(firstBytes(path))
}

func isRecording(path string) bool { return oa.IsRecording(firstBytes(path)) }

func isLog(path string) bool {
	file := openRegular(path)
	if file == nil {
		return false
	}
	defer file.Close()
	_, err := smi.Open(file, logPreamble)
	return err == nil
}

// IsPerfetto reports whether a file starts as a Perfetto trace does: with a packet in field 1, or
// packed by gzip under a trace's name. A log that starts with a blank line has the same first byte.
func IsPerfetto(path string) bool {
	start := firstBytes(path)
	return bytes.HasPrefix(start, []byte{0x0a}) && !isLog(path) ||
		bytes.HasPrefix(start, []byte{0x1f, 0x8b}) && strings.Contains(filepath.Base(path), "trace.")
}

// packer names the program that compressed a file, or returns "".
func packer(path string) string {
	start := firstBytes(path)
	for magic, name := range map[string]string{"\x1f\x8b": "gzip", "\x28\xb5\x2f\xfd": "zstd", "\xfd7zXZ": "xz", "BZh": "bzip2"} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return name
		}
	}
	return ""
}

// openRegular returns nil for all but a readable regular file: what is read from a pipe is gone for good.
func openRegular(path string) *os.File {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, _ := os.Open(path)
	return file
}

func firstBytes(path string) []byte {
	file := openRegular(path)
	if file == nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(capture.IdentitySize))) // too few bytes match nothing
	return start
}

// cause drops the operation and the path from an error whose message is about to give them.
func cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
