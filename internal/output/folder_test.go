package output

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/event"
)

func openTimelines(t *testing.T, dir string, rank int) *Set {
	t.Helper()
	set, err := Open([]Spec{{Format: export.XPUTimer, Path: dir}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Abort)
	for range 1000 {
		set.Write(&event.Event{Kind: event.KindWait, Name: "wait", HostDuration: event.Some[int64](1), Process: &event.Process{WorldRank: event.Some(rank)}})
	}
	return set
}

func TestTimelinesOfTwoTracesAreNotMixedSilently(t *testing.T) {
	dir := t.TempDir()
	first, sameRank, otherRank := openTimelines(t, dir, 0), openTimelines(t, dir, 0), openTimelines(t, dir, 1)
	if files, err := first.Commit(); err != nil || files[0].Remarks != nil {
		t.Fatalf("%+v, %v", files, err)
	}
	if _, err := sameRank.Commit(); err == nil || !strings.Contains(err.Error(), "meanwhile") {
		t.Errorf("a file was replaced: %v", err)
	}
	if files, err := otherRank.Commit(); err != nil || !strings.Contains(strings.Join(files[0].Remarks, ""), "2 timeline files") {
		t.Errorf("%+v, %v", files, err)
	}
	if _, err := Open([]Spec{{Format: export.XPUTimer, Path: dir}}); err == nil || !strings.Contains(err.Error(), "00000-00001.timeline") {
		t.Errorf("a used folder was taken: %v", err)
	}
}

func TestAnAbortLeavesOnlyAFolderThatWasThere(t *testing.T) {
	dir := t.TempDir()
	openTimelines(t, filepath.Join(dir, "new")+"/", 0).Abort()
	openTimelines(t, dir, 0).Abort()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("%v, %v", entries, err)
	}
}

func TestInspectorsLogsGoToAFolderWithoutOthers(t *testing.T) {
	const processes = 70
	specs := []Spec{{Format: export.Inspector, Path: t.TempDir()}}
	set, err := Open(specs)
	if err != nil {
		t.Fatal(err)
	}
	defer set.Abort()
	// Long names fill the buffers, so that the later logs go by way of the shared file.
	comm := &event.Communicator{Name: strings.Repeat("n", 70_000)}
	for pid := range processes {
		set.Write(&event.Event{
			Kind: event.KindCollective, Process: &event.Process{ID: event.ProcessID{Host: "/h", PID: pid}}, Comm: comm,
			Span: event.Span{Timing: event.Device, Duration: 1}, Collective: &event.CollectiveCall{Timed: &event.ChannelTimes{}},
		})
	}
	if _, err := set.Commit(); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(specs[0].Path)
	last, _ := os.ReadFile(filepath.Join(specs[0].Path, "%2Fh-pid69.log"))
	if len(entries) != processes || !json.Valid(last) {
		t.Errorf("%d files, and the last has %d bytes", len(entries), len(last))
	}
	if _, err := Open(specs); err == nil || !strings.Contains(err.Error(), "-pid0.log") {
		t.Errorf("a used folder was taken: %v", err)
	}
}
