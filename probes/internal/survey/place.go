//go:build linux

package survey

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// A Placement says where a target's probes go in one process. Its files stay open until Release.
type Placement struct {
	Groups  []Group
	Awaited []Awaited
	// Notes hold all that there is to say about the target.
	Notes    []record.NoteInfo
	releases []func()
}

// A Group is the probes of one file.
type Group struct {
	Module space.Module
	Probes []library.Probe
}

// Split returns the probes without a semaphore, and those with one.
func (g Group) Split() (plain, waking []library.Probe) {
	for _, p := range g.Probes {
		if p.Semaphore == 0 {
			plain = append(plain, p)
		} else {
			waking = append(waking, p)
		}
	}
	return plain, waking
}

// Probes returns those of all groups.
func (p *Placement) Probes() (all []library.Probe) {
	for _, group := range p.Groups {
		all = append(all, group.Probes...)
	}
	return all
}

// Release lets go of the files.
func (p *Placement) Release() {
	for _, release := range p.releases {
		release()
	}
}

type placer struct {
	*Placement
	target    Target
	addresses *space.Space
	load      func() (space.Loaded, error)
	variables map[[2]uint64][]byte
	patched   []string
}

// Place finds the places of a target's probes, and leaves out those that are not safe in this process.
// With hasClock, the driver gives the GPUs' clocks, and the calls that stand in for that are left alone.
func (t Target) Place(addresses *space.Space, hasClock bool) *Placement {
	return t.place(addresses, slices.DeleteFunc(slices.Clone(t.Library.Probes), func(p library.Probe) bool {
		return p.GivesClock && hasClock
	}))
}

// PlaceAwaited is Place for the probes that an earlier Placement had no place for.
func (t Target) PlaceAwaited(addresses *space.Space, awaited []Awaited) *Placement {
	var probes []library.Probe
	for _, a := range awaited {
		probes = append(probes, a.probe)
	}
	return t.place(addresses, probes)
}

func (t Target) place(addresses *space.Space, probes []library.Probe) *Placement {
	pl := placer{
		Placement: &Placement{Notes: slices.Clone(t.Library.Notes)}, target: t, addresses: addresses,
		load: sync.OnceValues(t.Module.Load), variables: map[[2]uint64][]byte{},
	}
	for _, p := range probes {
		if p.Via != nil {
			pl.follow(p)
		} else {
			pl.add(t.Module, p)
		}
	}
	if len(pl.patched) > 0 {
		pl.note(record.NoteInfo{
			Code: "patched_code",
			Message: fmt.Sprintf("the job has rewritten the code of %s in %s, where a probe would not be safe, so those calls are not traced",
				strings.Join(pl.patched, ", "), t.Module.Mapping.Name()),
			Cure: "start the job without the tool that hooks them",
		})
	}
	return pl.Placement
}

func (pl *placer) add(module space.Module, p library.Probe) {
	if pl.addresses.Patched(module, p) {
		if !p.OnlyNames {
			pl.patched = append(pl.patched, p.Symbol)
		}
		return
	}
	i := slices.IndexFunc(pl.Groups, func(g Group) bool { return g.Module.File == module.File })
	if i < 0 {
		i, pl.Groups = len(pl.Groups), append(pl.Groups, Group{Module: module})
	}
	// Two pointers may lead to one function, and a call to it counts once.
	if !slices.ContainsFunc(pl.Groups[i].Probes, func(other library.Probe) bool { return other.Start == p.Start }) {
		pl.Groups[i].Probes = append(pl.Groups[i].Probes, p)
	}
}

func (pl *placer) note(note record.NoteInfo) {
	if note.Message != "" && !slices.Contains(pl.Notes, note) {
		pl.Notes = append(pl.Notes, note)
	}
}
