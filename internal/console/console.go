// Package console shares standard error between the log and one line that is redrawn in place.
package console

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/gtrace/gtrace/internal/text"
)

const (
	redrawInterval = 200 * time.Millisecond
	eraseLine      = "\r\x1b[K"
)

// A Console is safe for concurrent use.
type Console struct {
	// Log prints each message as one line, and escapes what could drive a terminal.
	Log zerolog.Logger

	out   *os.File
	mutex sync.Mutex
	drawn bool
}

// New returns a Console that writes to out.
func New(out *os.File) *Console {
	c := &Console{out: out}
	c.Log = zerolog.New(zerolog.ConsoleWriter{
		Out: c, NoColor: true, PartsOrder: []string{zerolog.LevelFieldName, zerolog.MessageFieldName},
		FormatLevel: func(level any) string {
			return map[any]string{zerolog.LevelWarnValue: "gtrace: warning:", zerolog.LevelErrorValue: "gtrace:"}[level]
		},
		FormatMessage: func(message any) string { return text.Terminal(fmt.Sprint(message)) },
	})
	return c
}

// Write takes the place of the redrawn line, which comes back below it.
func (c *Console) Write(b []byte) (int, error) {
	c.draw("")
	return c.out.Write(b)
}

func (c *Console) draw(line string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.drawn || line != "" {
		width, _ := Size(c.out)
		fmt.Fprint(c.out, eraseLine, text.Truncate(line, cmp.Or(width, 80)-1))
	}
	c.drawn = line != ""
}

// Show redraws a line, from a moment after it is called until stop is. It does so only on a terminal.
func (c *Console) Show(line func() string) (stop func()) {
	if !IsTerminal(c.out) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		tick := time.NewTicker(redrawInterval)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				c.draw(line())
			case <-done:
				c.draw("")
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
}

// ShowProgress is Show for a progress bar.
func (c *Console) ShowProgress(label string, progress func() (done, total int64)) (stop func()) {
	const cells = 30
	return c.Show(func() string {
		done, total := progress()
		if total <= 0 {
			return label
		}
		done = min(done, total)
		filled := int(cells * done / total)
		return fmt.Sprintf("%s [%s%s] %d%%", label, strings.Repeat("#", filled), strings.Repeat(" ", cells-filled), 100*done/total)
	})
}

// IsTerminal reports whether a file is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Size returns a terminal's columns and lines, or zeros for any other file.
func Size(f *os.File) (width, height int) {
	width, height, _ = term.GetSize(int(f.Fd()))
	return width, height
}
