package nccl

import (
	"errors"
	"fmt"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

const useUnstripped = "use a build that keeps its symbols and debug information, as conda-forge's do"

func inspect(file *elffile.File, functions elffile.Functions) probe.Build {
	e := exports{file, functions}
	name := versionName(e.version())
	fromCode := e.layout()
	comm, plan, err := readDWARF(file)
	if err == nil {
		err = checkAgainstCode(comm, fromCode)
	}
	if err == nil {
		build := probe.Build{Calls: exportedCalls(comm), Detail: name + ", layout from its debug information"}
		if len(functions[launchKernel]) == 0 || plan.comm.Size == 0 {
			plan = planLayout{}
		} else {
			build.Calls = append(build.Calls, plan.innerCalls()...)
		}
		build.Notes = missingByVersion(name, comm, plan)
		return build
	}

	why := name + " is stripped"
	if !errors.Is(err, elffile.ErrNoDWARF) {
		why = fmt.Sprintf("%s has debug information that cannot be used (%v)", name, err)
	}
	build := probe.Build{Calls: exportedCalls(fromCode), Detail: name + ", layout from its accessors"}
	missing := "sequence number, algorithm, protocol, channels, kernel name, node count, communicator name or PCI address"
	switch {
	case fromCode.rank.Size == 0:
		build.Detail, build.MayForward = name+", layout unknown", true
		missing = "rank, size, hash, " + missing
	case fromCode.hash.Size == 0:
		missing = "hash, " + missing
	}
	build.Notes = []record.NoteInfo{{
		Code:    "nccl_stripped",
		Message: fmt.Sprintf("%s, so collectives have no %s, and are matched across ranks only on new communicators", why, missing),
		Cure:    useUnstripped,
	}}
	return build
}

// checkAgainstCode refuses debug information that describes some other build's communicator.
func checkAgainstCode(dwarf, code commLayout) error {
	if dwarf.rank.Size == 0 || dwarf.ranks.Size == 0 {
		return errors.New("it does not describe a communicator")
	}
	if code.rank.Size != 0 && (code.rank != dwarf.rank || code.ranks != dwarf.ranks) {
		return errors.New("it disagrees with the library's code")
	}
	return nil
}

func missingByVersion(name string, comm commLayout, plan planLayout) []record.NoteInfo {
	note := func(message, cure string) []record.NoteInfo {
		return []record.NoteInfo{{Code: "nccl_lacks_fields", Message: name + " " + message, Cure: cure}}
	}
	const upgrade = "use NCCL 2.27 or later"
	switch {
	case plan.comm.Size == 0:
		return note("has no launch plans that gtrace can read, so collectives have no sequence number, algorithm, "+
			"protocol or channels, and are not matched across ranks", "use an unstripped NCCL 2.27 or later")
	case comm.hash.Size == 0:
		return note("keeps no communicator hash, sequence numbers, algorithm, protocol or channels, "+
			"so matches across ranks are inferred", upgrade)
	case plan.tasks.Size == 0:
		return note("keeps no sequence numbers, algorithm, protocol or channels, so matches across ranks are inferred", upgrade)
	case plan.sequence.Size == 0:
		return note("keeps no sequence numbers or channels, so matches across ranks are inferred", upgrade)
	case plan.task.channels.Size == 0:
		return note("keeps no channel count for a collective, and no communicator names", upgrade)
	}
	return nil
}

func versionName(version int) string {
	// Up to 2.8 the minor number has one digit.
	major := 10000
	if version < major {
		major = 1000
	}
	if version < 2000 {
		return "NCCL"
	}
	return fmt.Sprintf("NCCL %d.%d.%d", version/major, version%major/100, version%100)
}
