package top

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/gtrace/gtrace/internal/console"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	frameInterval = time.Second
	// redrawsPerSecond is enough for keys, and wakes gtrace less than bubbletea's default.
	redrawsPerSecond = 20

	bold, reversed, plain = "\x1b[1m", "\x1b[1;7m", "\x1b[m"
)

// Print writes a frame each second, and a last one when ctx is done.
func Print(ctx context.Context, out io.Writer, next func() *Frame) error {
	tick := time.NewTicker(frameInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
		if _, err := fmt.Fprintln(out, next()); err != nil {
			return err
		}
	}
	return nil
}

// Show takes over a terminal until ctx is done or the user quits, and then leaves it as it was.
func Show(ctx context.Context, in, out *os.File, next func() *Frame) error {
	var keys io.Reader
	if console.IsTerminal(in) {
		keys = in
	}
	program := tea.NewProgram(&screen{next: next, frame: next(), view: view{first: map[string]int{}}},
		tea.WithInput(keys), tea.WithOutput(out), tea.WithoutSignalHandler(), tea.WithFPS(redrawsPerSecond))
	defer context.AfterFunc(ctx, program.Quit)()
	if _, err := program.Run(); err != nil {
		return fmt.Errorf("use the terminal: %w; redirect the output for plain frames", err)
	}
	return nil
}

// A screen is the tea.Model.
type screen struct {
	next  func() *Frame
	frame *Frame
	view
}

// Init implements tea.Model.
func (s *screen) Init() tea.Cmd { return nextFrame() }

func nextFrame() tea.Cmd { return tea.Tick(frameInterval, func(t time.Time) tea.Msg { return t }) }

// Update implements tea.Model.
func (s *screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case time.Time:
		// The Model moves on during a pause too.
		if frame := s.next(); !s.paused {
			s.frame = frame
		}
		return s, nextFrame()
	case tea.WindowSizeMsg:
		s.width, s.height = message.Width, message.Height
		if s.width == 0 || s.height == 0 { // as on a serial line
			s.width, s.height = 80, 24
		}
	case tea.KeyPressMsg:
		switch key := message.String(); key {
		case "q", "Q", "esc", "ctrl+c", "ctrl+d", "ctrl+\\":
			return s, tea.Quit
		case "p", "space":
			s.paused = !s.paused
		case "v":
			s.choice = s.frame.choiceAfter(s.choice, 1)
		case "V", "shift+v":
			s.choice = s.frame.choiceAfter(s.choice, -1)
		default:
			s.move(key)
		}
	}
	return s, nil
}

func (s *screen) move(key string) {
	frame := s.frame.showing(s.choice)
	sections := frame.sections
	if len(sections) == 0 {
		return
	}
	i := frame.focused(&s.view)
	count, all := frame.rowCounts(&s.view)[i], len(sections[i].rows)
	rows := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -count, "pgdown": count, "home": -all, "g": -all, "end": all, "G": all}
	s.first[sections[i].name] = sections[i].firstRow(&s.view, count) + rows[key]
	tables := map[string]int{"tab": 1, "shift+tab": len(sections) - 1}
	s.focus = sections[(i+tables[key])%len(sections)].name
}

// View implements tea.Model.
func (s *screen) View() tea.View {
	var lines []string
	for _, l := range s.frame.screen(&s.view) {
		switch {
		case l.focused:
			l.text = reversed + l.text + strings.Repeat(" ", s.width-text.Width(l.text)) + plain
		case l.heading:
			l.text = bold + l.text + plain
		}
		lines = append(lines, l.text)
	}
	v := tea.NewView(strings.Join(lines, "\n"))
	v.AltScreen = true
	return v
}
