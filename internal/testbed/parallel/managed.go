//go:build linux

package parallel

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Prepare sets up a job in dir for srun or mpirun to start, and returns the command for its ranks.
// The job has no gate, and only the launcher's variables give its world ranks.
func Prepare(options Options, dir string) (command []string, err error) {
	options.NoGate, options.NoRankEnv = true, true
	if options, err = options.withDefaults(); err != nil {
		return nil, err
	}
	launched, err := options.forLauncher()
	if err != nil {
		return nil, err
	}
	return []string{testbed.Testdata("parallel", "rank.sh"), dir}, testbed.WriteSettings(launched, dir)
}

// Place returns where a rank of a prepared job says that it runs.
func Place(dir string, rank int) (host string, pid int, err error) {
	text, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("rank%d.place", rank)))
	if err == nil {
		_, err = fmt.Sscan(string(text), &host, &pid)
	}
	return host, pid, err
}
