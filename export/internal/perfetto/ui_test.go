package perfetto

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

var keep = flag.String("keep", "", "write the traces of the made-up training job to this `folder`")

func save(t *testing.T, name string, events []event.Event) string {
	t.Helper()
	folder := *keep
	if folder == "" {
		folder = t.TempDir()
	}
	path := filepath.Join(folder, name+".pftrace")
	trace, _ := encode(t, events)
	if err := os.WriteFile(path, trace, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestUIShowsRanksInOrder(t *testing.T) {
	const ranks = 12
	events := training(ranks, 1, event.Bound)
	// Left alone, the UI would put the busiest first.
	busy := events[0].Process
	helper := &event.Process{ID: event.ProcessID{Host: "node01", PID: 7}, Command: "eval"}
	for i := range int64(200) {
		events = append(events, call(busy, event.KindMark, "mark", i), call(helper, event.KindMark, "mark", i))
	}
	ui, err := traceproc.ServeUI()
	if err != nil {
		t.Fatal(err)
	}
	defer ui.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	page, err := ui.OpenFile(ctx, save(t, "twelve-ranks", events))
	if err != nil {
		t.Fatal(err)
	}
	defer page.Close()

	titles, err := page.Groups()
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	for _, title := range titles {
		// The UI appends the pid.
		if end := strings.LastIndex(title, " "); strings.Contains(title, "node") {
			got = append(got, title[:end])
		}
	}
	for r := range ranks {
		want = append(want, fmt.Sprintf("rank %d · node%02d", r, r/4+1))
	}
	if diff := cmp.Diff(append(want, "eval · node01"), got); diff != "" {
		t.Errorf("groups (-want +got):\n%s", diff)
	}

	picture, err := page.Screenshot(traceproc.View{To: 10 * time.Millisecond, Expand: 2, Select: "name = 'AllReduce (bound)'", Width: 900})
	if err != nil {
		t.Fatal(err)
	}
	if size, err := png.DecodeConfig(bytes.NewReader(picture)); err != nil || size.Width != 900 || size.Height < 1000 {
		t.Errorf("the picture is %dx%d: %v", size.Width, size.Height, err)
	}
}
