//go:build linux

// Package survey decides what to probe in a process, and says what will be missed. A trace and
// gtrace check share it, so that what is promised is what is done.
package survey

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/cuda"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/probe"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// A Target is a library in a process.
type Target struct {
	Module  space.Module
	Library *library.Library
}

// Targets returns the libraries that are worth probing in a process, and a note for each file that
// could not be read. The targets' files stay open until release is called.
func Targets(addresses *space.Space) (targets []Target, notes []record.NoteInfo, release func()) {
	denied := addresses.Denied()
	for _, name := range slices.Sorted(maps.Keys(denied)) {
		notes = append(notes, unreadable(name, denied[name], "let root read it"))
	}
	modules, release := addresses.Modules()
	for _, module := range modules {
		libraries, err := module.Libraries()
		if err != nil {
			notes = append(notes, unreadable(module.Mapping.Name(), err, "check the file with readelf, and reinstall it if it is damaged"))
		}
		for _, l := range libraries {
			targets = append(targets, Target{module, l})
		}
	}
	// The agent is preloaded into every shell of a job.
	if !slices.ContainsFunc(targets, func(t Target) bool { return !t.Library.Table.OnlyTimes }) {
		return nil, notes, release
	}
	all := slices.Clone(targets)
	return slices.DeleteFunc(targets, func(t Target) bool {
		return t.Library.MayForward && slices.ContainsFunc(all, func(other Target) bool {
			return other.Library.Table == t.Library.Table && !other.Library.MayForward
		})
	}), notes, release
}

func unreadable(name string, err error, cure string) record.NoteInfo {
	message := fmt.Sprintf("%s cannot be read (%v), so any GPU library in it is not traced", name, err)
	return record.NoteInfo{Code: "unreadable_file", Message: message, Cure: cure}
}

// Find returns the first of the targets that is this library.
func Find(targets []Target, table *probe.Table) (Target, bool) {
	if i := slices.IndexFunc(targets, func(t Target) bool { return t.Library.Table == table }); i >= 0 {
		return targets[i], true
	}
	return Target{}, false
}

// HasDriver reports whether the targets include a library without which no GPU work is done.
func HasDriver(targets []Target) bool {
	_, nvidia := Find(targets, &cuda.Driver)
	_, amd := Find(targets, &rocr.Runtime)
	return nvidia || amd
}

// ReturnsAreSafe reports whether return probes can be used at all. It cannot be asked of one process:
// the kernel hijacks the return of any that hits the breakpoint, and a filter can come at any time.
func ReturnsAreSafe() bool { return !kernel.SeccompSeesReturnProbes() }

// NoReturns is the note for when they cannot.
var NoReturns = record.NoteInfo{
	Code: "no_return_probes",
	Message: "on this kernel a return probe would kill a job that has a seccomp filter, so waits have no duration, " +
		"bounds are looser, and queries, look-ups, graph captures and allocated addresses are not seen",
	Cure: "update the kernel",
}
