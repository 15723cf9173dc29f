//go:build linux

package nvidia

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gtrace/gtrace/probes/internal/child"
)

// maxAnswer bounds a query's output. A GPU's XML has up to some 100 KB.
const maxAnswer = 16 << 20

var errSilent = errors.New("silent")

// smi is nvidia-smi.
type smi struct {
	path  string
	board *board
	// patience is how long it may take to answer, or 0 if it may have nothing to say.
	patience time.Duration
}

// run gives each line that is not empty to take, and kills nvidia-smi if too long passes between the
// lines that take calls answers. It returns only once the process is gone, so stuck ones never pile up.
func (s smi) run(ctx context.Context, name feed, take func(line string) (answer bool, err error), arguments ...string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answered := func() {}
	if s.patience > 0 {
		watchdog := time.AfterFunc(s.patience, func() {
			s.board.fail(name, stuck(s.patience))
			cancel(errSilent)
		})
		defer watchdog.Stop()
		answered = func() { watchdog.Reset(s.patience) }
	}
	// It prints its errors among its results.
	var said string
	err := child.Run(ctx, func(line string) error {
		if strings.TrimSpace(line) == "" {
			return nil
		}
		answer, err := take(line)
		if answer {
			said = ""
			answered()
		} else if said == "" {
			said = line
		}
		return err
	}, s.path, arguments...)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errSilent):
		return stuck(s.patience)
	case said != "":
		return failed(name, fmt.Sprintf("%v, after %.200q", err, said))
	}
	return failed(name, err)
}

// ask returns all that a query prints.
func (s smi) ask(ctx context.Context, name feed, arguments ...string) (string, error) {
	var all strings.Builder
	err := s.run(ctx, name, func(line string) (bool, error) {
		if all.WriteString(line + "\n"); all.Len() > maxAnswer {
			return false, fmt.Errorf("it printed over %d MiB", maxAnswer>>20)
		}
		return false, nil
	}, arguments...)
	return all.String(), err
}

// loop repeats a query in one process, which saves starting the driver's library each time.
func (s smi) loop(ctx context.Context, name feed, query string, period time.Duration, take func(line string) (bool, error)) error {
	err := s.run(ctx, name, take, query, "--format=csv,noheader,nounits", fmt.Sprintf("--loop-ms=%d", period.Milliseconds()))
	if err == nil {
		return failed(name, "it ended by itself")
	}
	return err
}
