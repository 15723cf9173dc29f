package output

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/export"
)

// localRankVariables number a launcher's tasks on one host. An inner launcher comes before one that
// may have started it.
var localRankVariables = []string{"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}

// expand replaces %h by the host's name and %p by gtrace's pid. Where a launcher starts several
// gtraces on a host, %h alone would make them replace each other's files, so the later ones add
// their local rank. A folder's files have names of their own.
func expand(format export.Format, path string) (string, error) {
	var host string
	if strings.Contains(path, "%h") {
		var err error
		if host, err = os.Hostname(); err != nil {
			return "", fmt.Errorf("find the host name for %%h: %w", err)
		}
		_, isFolder := folderKinds[format]
		if rank := localRank(); rank > 0 && !isFolder && !strings.Contains(path, "%p") {
			stem := len(path) - len(extension(path))
			path = fmt.Sprintf("%s.%d%s", path[:stem], rank, path[stem:])
		}
	}
	return strings.NewReplacer("%h", host, "%p", strconv.Itoa(os.Getpid())).Replace(path), nil
}

func localRank() int {
	for _, name := range localRankVariables {
		if rank, err := strconv.Atoi(os.Getenv(name)); err == nil {
			return rank
		}
	}
	return 0
}

// extension returns the end of a path that names a format, if any.
func extension(path string) string {
	for _, f := range formats {
		for _, e := range f.extensions {
			if end := path[max(0, len(path)-len(e)):]; strings.EqualFold(end, e) {
				return end
			}
		}
	}
	return ""
}
