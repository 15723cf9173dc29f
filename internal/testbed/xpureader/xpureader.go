// Package xpureader reads a folder of xpu_timer's timelines in tests, and refuses what makes
// xpu_timer's own reader fail. It shares no code or constant with the writer.
package xpureader

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Rank is one timeline with its meta file.
type Rank struct {
	File      string
	PID, Rank int
	Records   []Record
}

// A Record is a KernelTrace or a HostTrace. Times are in microseconds.
type Record struct {
	// Track is "compute", "collective", "memory", "host memory" or, for a HostTrace, "host".
	Track, Name                   string
	Start, Duration, Delay, Count uint64
	// Kind names the Details: "matmul", "attention", "nccl", "memory", "grouped", "gc" or none.
	Kind    string
	Details Message
}

const hostLine = "xpu_timer_host_trace"

var (
	fileName     = regexp.MustCompile(`^\d{5}-\d{5}\.timeline$`)
	tracks       = []string{"compute", "collective", "memory"}
	detailFields = map[int]string{7: "matmul", 8: "attention", 9: "nccl", 10: "memory", 12: "grouped"}
	stringFields = map[string][]int{"matmul": {2, 3, 7}, "nccl": {5}, "memory": {2}, "grouped": {2, 3}}
	matmulAPIs   = []string{"cublasGemmEx", "cublasGemmStridedBatchedEx", "cublasSgemm", "cublasSgemmStridedBatched", "cublasLtMatmul", "aclnnMatmul"}
)

// Read returns the ranks in the order of their files' names.
func Read(dir string) ([]Rank, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*timeline"))
	if err != nil || len(paths) == 0 {
		return nil, errors.Join(err, errors.New("no timeline in "+dir))
	}
	var ranks []Rank
	for _, path := range paths {
		r := reader{codes: map[uint64]string{}, hostNames: map[string]bool{}}
		r.readMeta(path + ".meta")
		rank := r.readTimeline(path)
		r.require(len(ranks) == 0 || ranks[len(ranks)-1].Rank < rank.Rank, "rank %d has two files", rank.Rank)
		if ranks = append(ranks, rank); r.err != nil {
			return nil, fmt.Errorf("%s: %w", path, r.err)
		}
	}
	return ranks, nil
}

// A reader keeps the first fault that it finds.
type reader struct {
	codes     map[uint64]string
	hostNames map[string]bool
	err       error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) require(ok bool, format string, arguments ...any) {
	if !ok {
		r.fail(fmt.Errorf(format, arguments...))
	}
}

func (r *reader) readMeta(path string) {
	content, err := os.ReadFile(path)
	r.fail(err)
	r.require(utf8.Valid(content), "the meta file is not UTF-8")
	// Python ends a line at a carriage return too.
	for line := range strings.Lines(strings.ReplaceAll(string(content), "\r", "\n")) {
		key, name, _ := strings.Cut(strings.TrimSpace(line), ",")
		r.require(strings.Count(line, ",") == 1, "meta line %q has not one comma", line)
		if strings.Contains(line, hostLine) {
			r.hostNames[strings.ReplaceAll(name, "xpu_timer_", "")] = true
			continue
		}
		code, err := strconv.ParseUint(key, 10, 32)
		r.fail(err)
		_, known := r.codes[code]
		r.require(!known, "code %d has two names", code)
		r.codes[code] = name
	}
}

func (r *reader) readTimeline(path string) Rank {
	content, err := os.ReadFile(path)
	r.fail(err)
	file := parse(content, r.fail)
	rank := Rank{File: filepath.Base(path), PID: int(file.Uint(3)), Rank: int(file.Uint(4))}
	r.require(fileName.MatchString(rank.File) && strings.HasPrefix(rank.File, fmt.Sprintf("%05d", rank.Rank)), "wrong name for rank %d", rank.Rank)
	for _, m := range file.Messages(1) {
		rank.Records = append(rank.Records, r.kernelTrace(m))
	}
	for _, m := range file.Messages(2) {
		rank.Records = append(rank.Records, r.hostTrace(m))
	}
	r.require(len(rank.Records) > 0, "no record")
	return rank
}

func (r *reader) kernelTrace(m Message) Record {
	name, listed := r.codes[m.Uint(2)]
	record := Record{Name: name, Start: m.Uint(3), Duration: m.Uint(4), Delay: m.Uint(5), Count: m.Uint(6)}
	r.require(listed, "code %d is not in the meta file", m.Uint(2))
	r.require(record.Duration > 0 && record.Duration <= math.MaxUint32, "%s lasts %d", name, record.Duration)
	r.require(record.Delay <= min(record.Start, math.MaxUint32), "%s has the delay %d", name, record.Delay)
	if kind := m.Uint(1); kind >= uint64(len(tracks)) {
		r.require(false, "%s has the type %d", name, kind)
	} else if record.Track = tracks[kind]; m.Uint(11) != 0 {
		record.Track = "host memory"
	}
	found := 0
	for field, kind := range detailFields {
		for _, details := range m.Messages(field) {
			record.Kind, record.Details = kind, details
			found++
		}
	}
	r.require(found == 1, "%s has %d debug messages", name, found)
	r.require(record.Track != "collective" || record.Kind == "nccl", "collective %s has no NCCL details", name)
	for _, field := range stringFields[record.Kind] {
		r.require(utf8.ValidString(record.Details.Text(field)), "%s has a string that is not UTF-8", name)
	}
	if d := record.Details; record.Kind == "matmul" {
		r.require(slices.Contains(matmulAPIs, d.Text(7)), "%s has the API %q", name, d.Text(7))
		r.require(!slices.ContainsFunc(append(d.List(4), d.List(5)...), func(v uint64) bool { return int64(v) < 0 }), "%s has a negative stride", name)
	}
	return record
}

func (r *reader) hostTrace(m Message) Record {
	record := Record{Track: "host", Name: m.Text(3), Start: m.Uint(1), Duration: m.Uint(2), Count: m.Uint(4)}
	r.require(r.hostNames[record.Name], "host name %q is not in the meta file", record.Name)
	for _, details := range m.Messages(5) {
		record.Kind, record.Details = "gc", details
	}
	r.require((record.Name == "GC") == (record.Kind == "gc"), "%s would show wrong counts of collected objects", record.Name)
	return record
}
