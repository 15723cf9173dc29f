//go:build linux

package tracker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gtrace/gtrace/probes/internal/agent"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/plugin"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/rocm"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/survey"
)

// An attachment is the probes of one library in one image.
type attachment struct {
	links bpf.Links
	// sets hold the probes that can be shed, where the image has a budget.
	sets []*set
	// wakers hold a semaphore up. They go in last and come out first, so that all that it sets off is seen.
	wakers bpf.Links
	// agent is set if the library is gtrace's own.
	agent *agent.Live
	// plugin is set if it is another's NCCL profiler, whose probes come and go.
	plugin *pluginWatch
	// awaited have had no place since the time began, and still had none at checked.
	awaited        []survey.Awaited
	began, checked int64
	// deferred says that it waits in the same way for the process's first call. Data workers make none,
	// and come and go by the hundred.
	deferred bool
	// missedCalls says that its latest probes are on functions whose calls were unseen until then.
	missedCalls bool
}

// drop begins to take an attachment's probes out for good.
func (t *Tracker) drop(image *image, a *attachment) {
	if a.plugin != nil && t.programs.HasCalled(image.Process) {
		t.recorder.Note(image.Handle, a.plugin.notes()...)
	}
	links := a.takeLinks()
	t.closing.Go(func() {
		a.wakers.Close()
		links.Close()
	})
}

func (t *Tracker) attach(m *member, targets []survey.Target) error {
	image := m.image
	for l, a := range image.attached {
		if !slices.ContainsFunc(targets, func(target survey.Target) bool { return target.Library == l }) {
			t.drop(image, a)
			delete(image.attached, l)
		}
	}
	var group errgroup.Group
	for _, target := range targets {
		a, known := image.attached[target.Library]
		switch {
		case target.Library.Table == &plugin.Table:
			if !known {
				a = &attachment{began: kernel.Now()}
				image.attached[target.Library] = a
			}
			group.Go(func() error { return t.followPlugin(m, a, target.Plugin(image.space, targets)) })
		case !known && target.Library.IsSecondary() && !t.programs.HasCalled(image.Process) && proc.ForkedWithoutExec(m.pid):
			image.attached[target.Library] = &attachment{deferred: true, began: kernel.Now(), checked: kernel.Now()}
		case !known || a.deferred && t.programs.HasCalled(image.Process):
			a = &attachment{began: kernel.Now(), agent: target.Agent(image.space)}
			image.attached[target.Library] = a
			group.Go(func() error { return t.attachPlaced(m, a, t.place(image, target)) })
		case len(a.awaited) > 0:
			group.Go(func() error { return t.attachPlaced(m, a, target.PlaceAwaited(image.space, a.awaited)) })
		}
	}
	err := group.Wait()
	t.reportGap(m, targets)
	for _, a := range image.attached {
		if (a.probed() || len(a.awaited) > 0) && !image.live {
			image.live = true
			t.traced.Add(1)
		}
	}
	// The probes went in by pid, which may have passed to a stranger meanwhile.
	if !image.space.Alive() {
		t.retire(m)
		m.execs++
	}
	return err
}

// reportGap writes one gap for all the libraries that have just been given probes, or would have been had
// the process not ended.
func (t *Tracker) reportGap(m *member, targets []survey.Target) {
	var names []string
	for _, target := range targets {
		if a := m.image.attached[target.Library]; a.missedCalls && !target.Library.Table.OnlyTimes {
			a.missedCalls, names = false, append(names, target.Library.Table.Name)
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); !t.recording || len(names) == 0 {
		return
	}
	if len(names) > 2 {
		names = []string{"libraries"}
	}
	t.gap(m.image, m.unseenSince, notYetProbed(strings.Join(names, " and ")))
}

// place is for a library that is new to an image.
func (t *Tracker) place(image *image, target survey.Target) *survey.Placement {
	if target.Library.Table != &rocr.Runtime {
		return target.Place(image.space, false)
	}
	hasClock, notes := t.AMD.Follow(rocm.Process{Process: image.Process, Entry: image.entry, Space: image.space, Runtime: target.Module})
	t.recorder.Note(image.Handle, notes...)
	return target.Place(image.space, hasClock)
}

func (t *Tracker) attachPlaced(m *member, a *attachment, placement *survey.Placement) error {
	defer placement.Release()
	a.awaited, a.checked = placement.Awaited, kernel.Now()
	t.recorder.Note(m.image.Handle, placement.Notes...)
	a.missedCalls = slices.ContainsFunc(placement.Probes(), func(p library.Probe) bool { return !p.OnlyNames })
	for _, group := range placement.Groups {
		plain, waking := group.Split()
		var err error
		if m.image.limit == nil {
			err = t.link(&a.links, m.image, group.Module, plain)
		} else {
			err = t.linkSets(a, m.image, group.Module, plain)
		}
		if err != nil {
			return err
		}
		if err := t.link(&a.wakers, m.image, group.Module, waking); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tracker) link(to *bpf.Links, image *image, module space.Module, probes []library.Probe) error {
	if len(probes) == 0 {
		return nil
	}
	links, err := t.programs.Attach(image.Process, module.OS, probes)
	if err != nil {
		return fmt.Errorf("%s: %w", module.Mapping.Path, err)
	}
	*to = append(*to, links...)
	return nil
}

// eachAwaiting visits the attachments whose probes wait for something in the process to change.
func (t *Tracker) eachAwaiting(visit func(*member, *attachment)) {
	for _, m := range t.members {
		if m.image == nil {
			continue
		}
		for _, a := range m.image.attached {
			if len(a.awaited) > 0 || a.deferred || a.plugin != nil {
				visit(m, a)
			}
		}
	}
}

// patience returns how soon the awaited pointers are to be read again, or 0 if there are none. Most
// are set as their library is loaded, and some never.
func (t *Tracker) patience() (shortest time.Duration) {
	t.eachAwaiting(func(_ *member, a *attachment) {
		wait := min(max(time.Duration(a.checked-a.began)/4, time.Millisecond), 250*time.Millisecond)
		if shortest == 0 || wait < shortest {
			shortest = wait
		}
	})
	return shortest
}

func (t *Tracker) touchArrived() {
	now := kernel.Now()
	t.eachAwaiting(func(m *member, a *attachment) {
		if a.deferred && t.programs.HasCalled(m.image.Process) || a.plugin != nil && a.plugin.wanted() != a.probed() ||
			slices.ContainsFunc(a.awaited, func(p survey.Awaited) bool { return p.Arrived(m.image.space) }) {
			t.touch(m.pid, a.checked)
		}
		a.checked = now
	})
}
