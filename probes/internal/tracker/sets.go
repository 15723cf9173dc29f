//go:build linux

package tracker

import (
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// A set is the probes of one group in one file, which come and go together.
type set struct {
	group  record.Group
	file   space.MappingKey
	probes []library.Probe
	links  bpf.Links
}

// linkSets is link for an image that has a budget. A group that is out gets its probes when it comes back.
func (t *Tracker) linkSets(a *attachment, image *image, module space.Module, probes []library.Probe) error {
	var byGroup [record.GroupCount][]library.Probe
	for _, p := range probes {
		byGroup[p.Group()] = append(byGroup[p.Group()], p)
	}
	for g := record.Kept + 1; g < record.GroupCount; g++ {
		if len(byGroup[g]) == 0 {
			continue
		}
		s := &set{group: g, file: module.Mapping.Key, probes: byGroup[g]}
		if a.sets = append(a.sets, s); image.limit.Out().Has(g) {
			continue
		}
		if err := t.linkSet(s, image, module); err != nil {
			return err
		}
	}
	return t.link(&a.links, image, module, byGroup[record.Kept])
}

func (t *Tracker) linkSet(s *set, image *image, module space.Module) error {
	if t.programs.Multi() {
		return t.link(&s.links, image, module, s.probes)
	}
	// Perf events close slowly and in turn. This keeps them in the order of their table, which starts with launches.
	for i := range s.probes {
		if err := t.link(&s.links, image, module, s.probes[i:i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (image *image) sets() (all []*set) {
	for _, a := range image.attached {
		all = append(all, a.sets...)
	}
	return all
}

// takeOut begins to close the probes of some groups.
func (t *Tracker) takeOut(image *image, groups record.Groups) {
	for _, s := range image.sets() {
		if links := s.links; groups.Has(s.group) && len(links) > 0 {
			s.links = nil
			image.limit.closing.Add(1)
			t.closing.Go(func() {
				links.Close()
				image.limit.closing.Add(-1)
			})
		}
	}
}

// putBack finds each file anew among the process's mappings, and looks again at its code: the job may have
// unloaded or hooked it meanwhile.
func (t *Tracker) putBack(image *image, groups record.Groups) error {
	if groups.Has(record.Work) {
		t.programs.ForgetQueuesOf(image.Process)
	}
	modules, release := image.space.Modules()
	defer release()
	for _, s := range image.sets() {
		i := slices.IndexFunc(modules, func(m space.Module) bool { return m.Mapping.Key == s.file })
		if i < 0 || !groups.Has(s.group) {
			continue
		}
		if slices.ContainsFunc(s.probes, func(p library.Probe) bool { return image.space.Patched(modules[i], p) }) {
			return errPatched
		}
		if err := t.linkSet(s, image, modules[i]); err != nil {
			return err
		}
	}
	return nil
}

// probed reports whether an attachment has probes, even if they are shed.
func (a *attachment) probed() bool { return len(a.links)+len(a.sets) > 0 }

// takeLinks leaves an attachment without probes, but for its wakers.
func (a *attachment) takeLinks() bpf.Links {
	links := a.links
	for _, s := range a.sets {
		links = append(links, s.links...)
	}
	a.links, a.sets = nil, nil
	return links
}
