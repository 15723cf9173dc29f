// Package output turns -o flags into open files, and writes one stream of events to all of them.
package output

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/export"
)

// Capture is the format that only a trace can write, since it holds records and not events.
const Capture export.Format = "capture"

var formats = []struct {
	name       export.Format
	extensions []string
	binary     bool
}{
	{Capture, []string{".gtrace"}, true},
	{export.Perfetto, []string{".pftrace", ".perfetto-trace"}, true},
	{export.Pprof, []string{".pb.gz", ".pprof"}, true},
	{export.JSONL, []string{".jsonl", ".ndjson"}, false},
	{export.CSV, []string{".csv"}, false},
	{export.SVMLog, nil, false},
	{export.XPUTimer, nil, false},
	{export.Inspector, nil, false},
}

// A Spec is one output.
type Spec struct {
	Format export.Format
	Path   string
	// Channels asks a Perfetto trace for a track for each of NCCL's channels.
	Channels bool
	// CountersOnly says that all events will be those of a counter.Reading.
	CountersOnly bool
}

// Parse reads [FORMAT=]PATH.
func Parse(flag string) (Spec, error) {
	name, path, named := strings.Cut(flag, "=")
	for _, f := range formats {
		if named && strings.EqualFold(name, string(f.name)) {
			return newSpec(f.name, path)
		}
	}
	for _, f := range formats {
		if strings.EqualFold(flag, string(f.name)) {
			return Spec{}, fmt.Errorf("%s is a format: say where it goes, as in %[1]s=PATH", f.name)
		}
	}
	// What looks like a format and is none is more likely a slip than part of a file's name.
	if named && !strings.ContainsAny(name, "/.") {
		return Spec{}, fmt.Errorf("unknown format %q: use one of %s, or write ./%s for a file of that name", name, FormatList(), flag)
	}
	for _, f := range formats {
		if slices.ContainsFunc(f.extensions, func(e string) bool { return strings.HasSuffix(strings.ToLower(flag), e) }) {
			return newSpec(f.name, flag)
		}
	}
	return Spec{}, fmt.Errorf("cannot tell the format of %q: write FORMAT=%s, with one of %s", flag, flag, FormatList())
}

func newSpec(format export.Format, path string) (Spec, error) {
	if kind, isFolder := folderKinds[format]; isFolder && (path == "" || Spec{Path: path}.IsStdout()) {
		return Spec{}, fmt.Errorf("%s writes %s for each rank: name a folder, as in %[1]s=%[3]s", format, kind.perRank, kind.plural)
	}
	if path == "" {
		return Spec{}, fmt.Errorf("%s= names no file: add a path, or - for standard output", format)
	}
	path, err := expand(format, path)
	return Spec{Format: format, Path: path}, err
}

// FormatList names the formats and their usual extensions, for people.
func FormatList() string {
	var names []string
	for _, f := range formats {
		name := string(f.name)
		if len(f.extensions) > 0 {
			name += " (" + f.extensions[0] + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// Defaults returns a capture, a Perfetto trace and a profile in a folder. Their names hold the time,
// and gtrace's pid for the traces that start in one second.
func Defaults(folder string, now time.Time) (flags []string) {
	host, _ := os.Hostname() // any name will do
	stem := filepath.Join(folder, fmt.Sprintf("gtrace-%s-%s-%d", host, now.Format("20060102-150405"), os.Getpid()))
	return []string{"capture=" + stem + ".gtrace", "perfetto=" + stem + ".pftrace", "pprof=" + stem + ".pb.gz"}
}

// IsStdout reports whether the output is standard output.
func (s Spec) IsStdout() bool { return s.Path == "-" || s.Path == "/dev/stdout" }

// IsBinary reports whether the format is unfit for a terminal.
func (s Spec) IsBinary() bool {
	for _, f := range formats {
		if f.name == s.Format {
			return f.binary
		}
	}
	return false
}

// Overwrites reports whether the output would take the place of the file at a path.
func (s Spec) Overwrites(path string) bool {
	if other := (Spec{Path: path}); s.IsStdout() || other.IsStdout() {
		return s.IsStdout() && other.IsStdout()
	}
	s.Path, path = strings.TrimRight(s.Path, "/"), strings.TrimRight(path, "/")
	a, aErr := os.Stat(s.Path)
	b, bErr := os.Stat(path)
	if aErr == nil && bErr == nil {
		return (a.Mode().IsRegular() || a.IsDir()) && os.SameFile(a, b)
	}
	a, aErr = os.Stat(filepath.Dir(s.Path))
	b, bErr = os.Stat(filepath.Dir(path))
	return aErr == nil && bErr == nil && os.SameFile(a, b) && filepath.Base(s.Path) == filepath.Base(path)
}
