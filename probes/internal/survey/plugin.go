//go:build linux

package survey

import (
	"fmt"
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/plugin"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// A Plugin is another's NCCL profiler in a process.
type Plugin struct {
	// Name is its file's.
	Name string
	// Refusal says why it can never be probed, or is empty.
	Refusal   record.NoteInfo
	addresses *space.Space
	// functions is the address of its interface, and mask that of NCCL's event mask, or 0.
	functions, mask uint64
}

const useAgent = "use gtrace --inject, or start the job with the variables that gtrace agent install prints"

// Plugin returns nil unless the target is a profiler plugin, and the others include an NCCL to call it.
func (t Target) Plugin(addresses *space.Space, others []Target) *Plugin {
	host, hasNCCL := Find(others, &nccl.Table)
	if t.Library.Table != &plugin.Table || !hasNCCL {
		return nil
	}
	loaded, err := t.Module.Load()
	loadedHost, hostErr := host.Module.Load()
	if err != nil || hostErr != nil {
		return nil
	}
	functions, timed := plugin.Interface(t.Library.Variables, host.Library.Version)
	p := &Plugin{Name: t.Module.Mapping.Name(), addresses: addresses, functions: loaded.Bias + functions}
	if mask, ok := host.Library.Variables[nccl.EventMask]; ok {
		p.mask = loadedHost.Bias + mask
	}
	switch {
	case !timed:
		p.Refusal = p.noTimes("it and this NCCL share no interface that carries them", "use NCCL 2.27 or later with a plugin built for it, or "+useAgent)
	case !ReturnsAreSafe():
		p.Refusal = p.noTimes("they need a return probe, which is not safe on this kernel", "update the kernel, or "+useAgent)
	}
	return p
}

func (p *Plugin) noTimes(why, cure string) record.NoteInfo {
	return record.NoteInfo{Code: "plugin_without_times", Message: fmt.Sprintf("NCCL's profiler plugin %s gives no GPU times: %s", p.Name, why), Cure: cure}
}

// Untimed is the note for a plugin that was not seen to ask for kernel events.
func (p *Plugin) Untimed() record.NoteInfo {
	return p.noTimes("its kernel events are off", "turn them on (NCCL_INSPECTOR_ENABLE=1 for NCCL Inspector), or "+useAgent)
}

// ShowsMask reports whether NCCL says which events are on. A stripped one does not.
func (p *Plugin) ShowsMask() bool { return p.mask != 0 }

// MayHaveTimes reports whether the plugin is loaded in full, and is not known to have its kernel events
// off. It costs the job nothing.
func (p *Plugin) MayHaveTimes() bool {
	if p.Refusal.Message != "" || p.ShowsMask() && p.addresses.Word(p.mask)&plugin.KernelChannel == 0 {
		return false
	}
	return !slices.ContainsFunc(plugin.Functions, func(f plugin.Function) bool {
		_, release, ok := p.addresses.ModuleAt(p.addresses.Word(p.functions + f.Offset))
		if ok {
			release()
		}
		return !ok
	})
}

// Place finds the places of all the plugin's probes, or of none: a start is no use without its stop.
func (p *Plugin) Place() *Placement {
	pl := placer{Placement: &Placement{}, addresses: p.addresses}
	for _, f := range plugin.Functions {
		address := p.addresses.Word(p.functions + f.Offset)
		module, release, ok := p.addresses.ModuleAt(address)
		if !ok {
			break
		}
		pl.releases = append(pl.releases, release)
		if placed, err := placeAt(module, address, library.Probe{Call: f.Call}); err == nil {
			pl.add(module, placed)
		}
	}
	if len(pl.Probes()) < len(plugin.Functions) {
		pl.Groups = nil
		pl.note(p.noTimes("its functions cannot be probed safely", useAgent))
	}
	return pl.Placement
}
