package counter

import (
	"io"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// A Reading is what one source gave at one time.
type Reading struct {
	Time     time.Time
	Samples  []Sample
	Problems []Problem
}

// Events shows the samples and the problems as events, each of which is valid during its call.
func Events(r Reading, host string, visit func(*event.Event)) {
	for _, s := range r.Samples {
		e := event.Event{Time: r.Time.UnixNano(), Host: host}
		if FillSample(&e, s); s.PID != 0 {
			e.Process = &event.Process{ID: event.ProcessID{Host: host, PID: s.PID}}
		}
		visit(&e)
	}
	for _, p := range r.Problems {
		e := event.Event{Time: r.Time.UnixNano(), Host: host}
		FillProblem(&e, p)
		visit(&e)
	}
}

// WriteText writes a line for each GPU, virtual GPU and process.
func WriteText(w io.Writer, r Reading) error {
	var lines strings.Builder
	for _, row := range Rows(r.Samples) {
		whose := row.Whose() + strings.Repeat(" ", max(len("pid 1234567")-len(row.Whose()), 0))
		lines.WriteString(text.Terminal(text.Join("  ", r.Time.Format("15:04:05.00"), row[0].GPU, whose, row.Words())) + "\n")
	}
	_, err := io.WriteString(w, lines.String())
	return err
}
