package input

import (
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

func TestParseDuration(t *testing.T) {
	for typed, want := range map[string]time.Duration{
		"10": 10 * time.Second, "0.5": time.Second / 2, "2m": 2 * time.Minute, "1m 30s": 90 * time.Second, "0": 0,
	} {
		if got, err := ParseDuration(typed); err != nil || got != want {
			t.Errorf("%q: %v, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"", "-1s", "-1", "ten", "1,5", "1m30", "."} {
		if got, err := ParseDuration(typed); err == nil {
			t.Errorf("%q is read as %v", typed, got)
		}
	}
}

func TestRanksRefuseWhatIsNoRank(t *testing.T) {
	for _, typed := range []string{"", "a", "-1", "3-1", "1-", "1-2-3"} {
		if ranks := new(Ranks); ranks.Set(typed) == nil {
			t.Errorf("%q is read as %v", typed, *ranks)
		}
	}
}

func TestCutKeepsWhatOverlapsIt(t *testing.T) {
	const start = 1_800_000_000e9
	var cut Cut
	for _, err := range []error{cut.Ranks.Set("0, 2-3"), cut.From.Set("1"), cut.To.Set("2027-01-15T08:00:02Z")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	keep, err := cut.Filter(start)
	if err != nil {
		t.Fatal(err)
	}
	rank := func(n int) *event.Process { return &event.Process{WorldRank: event.Some(n)} }
	for name, c := range map[string]struct {
		event event.Event
		want  bool
	}{
		"within":              {event.Event{Time: start + 1.5e9, Process: rank(3)}, true},
		"another rank":        {event.Event{Time: start + 1.5e9, Process: rank(1)}, false},
		"no rank":             {event.Event{Time: start + 1.5e9, Process: new(event.Process)}, false},
		"before":              {event.Event{Time: start, Process: rank(0)}, false},
		"after":               {event.Event{Time: start + 3e9, Process: rank(0)}, false},
		"a wait reaching in":  {event.Event{Time: start, HostDuration: event.Some(int64(1.5e9)), Process: rank(0)}, true},
		"a span reaching in":  {event.Event{Time: start, Span: event.Span{Start: start, Duration: 1.5e9}, Process: rank(0)}, true},
		"prepared once begun": {event.Event{Time: start + 3e9, Span: event.Span{Timing: event.Device, Start: start + 1.5e9, Duration: 2e9}, Process: rank(0)}, true},
		"a note from later":   {event.Event{Kind: event.KindNote, Time: start + 9e9}, true},
	} {
		if got := keep(&c.event); got != c.want {
			t.Errorf("%s: kept is %v", name, got)
		}
	}
}

func TestAnEmptyCutSaysWhichRanksThereAre(t *testing.T) {
	cut := Cut{Ranks: Ranks{{0, 0}}}
	var seen RanksSeen
	for _, c := range []struct {
		rank event.Optional[int]
		want string
	}{
		{event.Optional[int]{}, "no process of the trace has a world rank"},
		{event.Some(7), "only world rank is 7"},
		{event.Some(4), "from 4 to 7"},
	} {
		seen.Add(&event.Event{Process: &event.Process{WorldRank: c.rank}})
		if err := cut.WhyEmpty(seen); !strings.Contains(err.Error(), c.want) {
			t.Error(err)
		}
	}
}
