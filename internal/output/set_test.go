package output

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/event"
)

func TestAnEmptyOutputSaysWhy(t *testing.T) {
	kernel, note := event.Event{Kind: event.KindKernel, Name: "k"}, event.Event{Kind: event.KindNote, Name: "no_kfd"}
	eviction := event.Event{Kind: event.KindKFD, Name: event.QueueEviction, Driver: &event.DriverEvent{Trigger: "ttm", Boottime: event.Some[int64](1)}}
	for _, c := range []struct {
		format export.Format
		event  event.Event
		want   string
	}{
		{export.SVMLog, kernel, "no page fault"},
		{export.SVMLog, note, "out of reach"},
		{export.SVMLog, eviction, ""},
		{export.Pprof, eviction, "GPU calls"},
		{export.Pprof, kernel, ""},
	} {
		set, err := Open([]Spec{{Format: c.format, Path: filepath.Join(t.TempDir(), "out")}})
		if err != nil {
			t.Fatal(err)
		}
		set.Write(&c.event)
		files, err := set.Commit()
		if err != nil {
			t.Fatal(err)
		}
		if got := files[0].WhyEmpty; !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s of %s: %q", c.format, c.event.Name, got)
		}
	}
}
