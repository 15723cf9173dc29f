//go:build linux

package watching

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/outfile"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	captureName, snapshotName = "recent.gtrace", "snapshot.gtrace"
	// timeLayout sorts as the times do.
	timeLayout = "20060102T150405.000Z"
)

var dumpFiles = []string{captureName, snapshotName}

// A shelf is the folder of dumps, which other hosts and people may write too.
type shelf struct {
	path, host string
	limit      int64
	// own matches this host's dumps, and the drafts that a gtrace which was killed has left.
	own *regexp.Regexp
}

func newShelf(path string, limit int64) (*shelf, error) {
	folder, err := outfile.OpenFolder(path)
	if err != nil {
		return nil, err
	}
	folder.Close()
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("read the host's name: %w", err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	host = regexp.MustCompile(`^\.|[^\w.-]`).ReplaceAllString(host, "_")
	name := regexp.QuoteMeta(host) + `-\d{8}T\d{6}\.\d{3}Z-(?:` + strings.Join(reasons, "|") + `)`
	return &shelf{path, host, limit, regexp.MustCompile(`^(?:` + name + `|\.` + name + regexp.QuoteMeta(outfile.DraftSuffix) + `)$`)}, nil
}

// put makes room for a dump, writes it and returns its path. The folder is opened each time, since in weeks
// someone may have removed it.
func (s *shelf) put(at time.Time, reason string, contents []outfile.Content) (string, error) {
	var size int64
	for _, content := range contents {
		for _, piece := range content.Pieces {
			size += int64(len(piece))
		}
	}
	if size > s.limit {
		return "", fmt.Errorf("the dump has %s, which is above the limit: raise --dump-limit", text.Size(uint64(size)))
	}
	folder, err := outfile.OpenFolder(s.path)
	if err != nil {
		return "", err
	}
	defer folder.Close()
	forRequests := s.limit / 2
	if reason == onRequest {
		forRequests -= size
	}
	if err := s.shrink(folder, s.limit-size, forRequests); err != nil {
		return "", fmt.Errorf("make room within --dump-limit: %w", err)
	}
	name := s.host + "-" + at.UTC().Format(timeLayout) + "-" + reason
	if err := folder.WriteSubfolder(name, contents); err != nil {
		return "", err
	}
	return filepath.Join(s.path, name), nil
}

// shrink keeps the newest dumps that fit in the room. Any user can ask for dumps, so those get only a part of it.
func (s *shelf) shrink(folder *outfile.Folder, room, forRequests int64) error {
	names, err := folder.Names()
	if err != nil {
		return err
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.TrimPrefix(b, "."), strings.TrimPrefix(a, ".")) })
	for _, name := range names {
		if !s.own.MatchString(name) {
			continue
		}
		size, err := folder.SubfolderSize(name, dumpFiles)
		if err != nil {
			continue // someone has made it theirs
		}
		fits := true
		if strings.HasSuffix(name, onRequest) {
			forRequests -= size
			fits = forRequests >= 0
		}
		if fits {
			room -= size
		}
		if !fits || room < 0 {
			if err := folder.RemoveSubfolder(name, dumpFiles); err != nil {
				return err
			}
		}
	}
	return nil
}
