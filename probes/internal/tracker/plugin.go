//go:build linux

package tracker

import (
	"sync/atomic"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/plugin"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/survey"
)

// maxUntimedEvents is more than a plugin is shown while a GPU works through a full queue of launches.
const maxUntimedEvents = 20_000

// A pluginWatch decides whether another's NCCL profiler is worth the cost of its probes. NCCL's event mask
// says so. Where that is hidden the plugin is probed on trial, and its events say.
type pluginWatch struct {
	*survey.Plugin
	probed, failed bool

	events atomic.Int64
	timed  atomic.Bool
}

// Annotate implements recorder.Annotator.
func (w *pluginWatch) Annotate(hit record.Record, _ recorder.Margin) bool {
	if hit.Kind() == record.PluginStart && !w.timed.Load() {
		w.timed.Store(hit.OrZero(record.PluginType) == plugin.KernelChannel)
		w.events.Add(1)
	}
	return true
}

func (w *pluginWatch) wanted() bool {
	return !w.failed && (w.timed.Load() || w.events.Load() < maxUntimedEvents) && w.MayHaveTimes()
}

// notes are for the end, since a plugin turns its events on a moment after it is loaded, or whenever it likes.
func (w *pluginWatch) notes() []record.NoteInfo {
	switch {
	case w.Refusal.Message != "":
		return []record.NoteInfo{w.Refusal}
	case w.ShowsMask() && !w.probed, w.events.Load() > 0 && !w.timed.Load():
		return []record.NoteInfo{w.Untimed()}
	}
	return nil
}

// followPlugin puts a plugin's probes in or takes them out.
func (t *Tracker) followPlugin(m *member, a *attachment, found *survey.Plugin) error {
	if found == nil {
		return nil
	}
	if a.plugin == nil {
		a.plugin = &pluginWatch{}
		if !found.ShowsMask() {
			m.image.entry.Annotate(a.plugin)
		}
	}
	a.plugin.Plugin = found // it may have been loaded again, elsewhere
	switch wanted := a.plugin.wanted(); {
	case wanted && !a.probed():
		err := t.attachPlaced(m, a, found.Place())
		a.plugin.probed, a.plugin.failed = true, err != nil || !a.probed()
		return err
	case !wanted && a.probed():
		t.closing.Go(a.takeLinks().Close)
	}
	return nil
}
