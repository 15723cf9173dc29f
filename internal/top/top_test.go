package top

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

var began = time.Unix(1_700_000_000, 0)

const ms = int64(time.Millisecond)

func newModel() *Model {
	m := new(Model)
	m.Begin(began)
	return m
}

func process(rank int) *event.Process {
	return &event.Process{ID: event.ProcessID{PID: 100 + rank}, WorldRank: event.Some(rank)}
}

// run feeds a made-up job, whose ranks each take ten steps a second, and returns its last frame. In a step, two
// kernels of 40 ms overlap by half, the host waits for 30 ms, and an all-reduce moves 1 MB in 1 ms.
func run(m *Model, ranks int, seconds int64, kernel string, status Status) (f *Frame) {
	for step := range 10 * seconds {
		at := began.UnixNano() + 100*ms*step
		for rank := range ranks {
			add := func(e event.Event) {
				e.Process, e.Time, e.Stack = process(rank), at, []string{"step (job/train.py:7)"}
				m.Add(&e)
			}
			timed := func(start, length int64) event.Span {
				return event.Span{Timing: event.Device, Start: at + start*ms, Duration: length * ms}
			}
			add(event.Event{Kind: event.KindKernel, Name: kernel, Span: timed(20, 40)})
			add(event.Event{Kind: event.KindKernel, Name: kernel, Span: timed(0, 40)})
			add(event.Event{Kind: event.KindWait, HostDuration: event.Some(30 * ms)})
			add(event.Event{Kind: event.KindGC, HostDuration: event.Some(10 * ms)})
			add(event.Event{
				Kind: event.KindCollective, Name: "AllReduce", Bytes: event.Some(uint64(1e6)), Span: timed(0, 1),
				Comm: &event.Communicator{Name: kernel, Ranks: event.Some(2)}, Collective: &event.CollectiveCall{},
			})
		}
		if step%10 == 9 {
			f = m.Frame(time.Unix(0, at+100*ms), status)
		}
	}
	return f
}

func wantLines(t *testing.T, shown string, want ...string) {
	t.Helper()
	var lines []string
	for line := range strings.Lines(shown) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, line := range want {
		if !slices.ContainsFunc(lines, func(l string) bool { return strings.HasPrefix(l, line) }) {
			t.Errorf("no line starts with %q in:\n%s", line, shown)
		}
	}
}

func TestFiguresAreThoseOfTheLastSeconds(t *testing.T) {
	m := newModel()
	wantLines(t, run(m, 2, 20, "k", Status{}).String(),
		"1 101 20.0 10.0 30% 10% 0% 60% job/train.py:7 in step", "AllReduce k 2 20.0 19.1 MiB 1.00 ms 1.00", "k 40.0 40.0 ms 100%")
	idle := Status{Idle: map[event.ProcessID]time.Duration{process(1).ID: 9 * time.Second}}
	wantLines(t, m.Frame(began.Add(29*time.Second), idle).String(), "0 100 0 0 0% 0% 0% job", "1 101 0 0 QUIET 9s job", "Quiet Rank 1.")
}

func TestRankIsAtTheLineThatTakesItsTime(t *testing.T) {
	m := newModel()
	for i, e := range []event.Event{
		{Kind: event.KindWait, HostDuration: event.Some(100 * ms), Stack: []string{"a (a.py:1)"}},
		{Kind: event.KindRange, Name: event.DataLoader, HostDuration: event.Some(700 * ms), Stack: []string{"b (b.py:2)"}},
		{Kind: event.KindKernel, Stack: []string{"c (c.py:3)"}},
	} {
		e.Process, e.Time = process(0), began.UnixNano()+int64(i)*100*ms
		m.Add(&e)
	}
	wantLines(t, m.Frame(began.Add(1500*time.Millisecond), Status{}).String(), "0 100 1.0 0 10% 0% 70% b.py:2")
	wantLines(t, m.Frame(began.Add(9*time.Second), Status{}).String(), "0 100 0 0 0% 0% 0% c.py:3")
}

func TestWhatWasShedOrLostIsNoZero(t *testing.T) {
	m := newModel()
	shed := []string{event.ShedWaits, event.ShedKernels}
	m.Add(&event.Event{Kind: event.KindLost, Name: event.ShedName(shed), Process: process(0), Time: began.UnixNano(), HostDuration: event.Some(1000 * ms)})
	m.Add(&event.Event{Kind: event.KindLost, Process: process(0), Count: event.Some(uint64(7)), Message: "the ring was full"})
	wantLines(t, m.Frame(began.Add(2*time.Second), Status{Shed: shed}).String(), "0 100 shed 0 shed", "Shed Waits, kernels", "Lost 7 records: the ring was full")
}

func TestEveryScreenIsFilledExactlyAndWithTextAlone(t *testing.T) {
	name := "\x1b]0;title\x07\x1b[2J\n\u202e\xff" + strings.Repeat("界", 200)
	m := newModel()
	m.Warn(name)
	f := run(m, 100, 2, name, Status{Shed: []string{name}})
	for _, size := range [][2]int{{80, 24}, {81, 25}, {300, 200}, {40, 10}, {1, 1}} {
		lines := f.screen(&view{width: size[0], height: size[1]})
		var shown string
		for _, l := range lines {
			if shown += l.text + "\n"; text.Width(l.text) > size[0] || text.Terminal(l.text) != l.text {
				t.Errorf("at %v: %q", size, l.text)
			}
		}
		if len(lines) != size[1] {
			t.Errorf("%d lines at %v", len(lines), size)
		}
		if size[0] >= 80 {
			wantLines(t, shown, "Rank", "Collective", "Kernel", `\x1b]0;title`, "q quit")
		}
	}
	if shown := strings.ReplaceAll(f.String(), "\n", ""); text.Terminal(shown) != shown {
		t.Errorf("the plain frame has controls: %q", shown)
	}
}

func TestKeysScrollWithinTheTable(t *testing.T) {
	s := &screen{frame: run(newModel(), 100, 1, "k", Status{}), view: view{width: 80, height: 24, first: map[string]int{}}}
	for _, step := range []struct {
		key  rune
		want string
	}{
		{tea.KeyUp, "0 100"}, {tea.KeyDown, "(2-"}, {tea.KeyEnd, "99 199"}, {tea.KeyDown, "99 199"}, {tea.KeyHome, "(1-"},
		{tea.KeyPgDown, "14 114"}, {tea.KeyHome, "(1-"}, {tea.KeyTab, "(1-"}, {tea.KeyDown, "(1-"},
	} {
		s.Update(tea.KeyPressMsg{Code: step.key})
		wantLines(t, s.View().Content, step.want)
	}
}

func TestTablesAreBounded(t *testing.T) {
	m := newModel()
	const calls = 3 * maxNames
	for i := range calls {
		m.Add(&event.Event{Kind: event.KindKernel, Name: fmt.Sprint("k", i), Process: process(i), Time: began.UnixNano()})
	}
	f := m.Frame(began.Add(1500*time.Millisecond), Status{})
	if ranks, kernels := len(f.sections[0].rows), len(f.sections[1].rows); ranks != maxRanks || kernels > maxNames+1 {
		t.Errorf("%d ranks and %d kernels", ranks, kernels)
	}
	wantLines(t, f.String(), "(others) 2,04")
}

func TestClockThatIsSetBackStartsAnew(t *testing.T) {
	m := newModel()
	run(m, 1, 3, "k", Status{})
	wantLines(t, m.Frame(began.Add(-time.Hour), Status{}).String(), "Quiet No GPU call yet")
}
