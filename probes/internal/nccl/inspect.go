package nccl

import (
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// EventMask is the variable in which a profiler plugin says which events it wants. A stripped library
// does not show it.
const EventMask = "ncclProfilerEventMask"

// A vendor holds what the user is told about NVIDIA's library or AMD's.
type vendor struct{ name, onlyInDWARF, unlessTold, useUnstripped string }

var nccl = vendor{
	name:          "NCCL",
	onlyInDWARF:   "sequence number, algorithm, protocol, channels, kernel name, node count, communicator name or PCI address",
	unlessTold:    ", unless the agent is NCCL's plugin",
	useUnstripped: "use a build that keeps its symbols and debug information, as conda-forge's do",
}

func inspect(file *elffile.File, functions elffile.Functions) probe.Build {
	if isRCCL(functions) {
		return probe.Build{}
	}
	e := exports{file, functions}
	build := nccl.inspect(e, e.layout())
	build.Version, build.Variables = e.version(), file.Variables(elf.SHT_SYMTAB, EventMask)
	return build
}

func (v vendor) inspect(e exports, fromCode commLayout) probe.Build {
	name := v.versionName(e.version())
	comm, plan, err := readDWARF(e.file)
	if err == nil {
		err = checkAgainstCode(comm, fromCode)
	}
	if err == nil {
		build := probe.Build{Calls: exportedCalls(comm), Detail: name + ", layout from its debug information"}
		if len(e.functions[launchKernel]) == 0 || plan.comm.Size == 0 {
			plan = planLayout{}
		} else {
			build.Calls = append(build.Calls, plan.innerCalls()...)
		}
		build.Notes = v.missingByVersion(name, comm, plan)
		return build
	}

	why := name + " is stripped"
	if !errors.Is(err, elffile.ErrNoDWARF) {
		why = fmt.Sprintf("%s has debug information that cannot be used (%v)", name, err)
	}
	build := probe.Build{Calls: exportedCalls(fromCode), Detail: name + ", layout from its accessors"}
	missing := v.onlyInDWARF
	switch {
	case fromCode.rank.Size == 0:
		build.Detail, build.MayForward = name+", layout unknown", true
		missing = "rank, size, hash, " + missing
	case fromCode.hash.Size == 0:
		missing = "hash, " + missing
	}
	build.Notes = []record.NoteInfo{{
		Code:    "nccl_stripped",
		Message: fmt.Sprintf("%s, so collectives have no %s, and are matched across ranks only on new communicators%s", why, missing, v.unlessTold),
		Cure:    v.useUnstripped,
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

func (v vendor) missingByVersion(name string, comm commLayout, plan planLayout) []record.NoteInfo {
	var missing []string
	for _, field := range []struct {
		name  string
		place probe.Member
	}{
		{"hash", comm.hash}, {"sequence number", plan.sequence}, {"algorithm, protocol", plan.tasks},
		{"channels", plan.task.channels}, {"communicator name", comm.name},
	} {
		if field.place.Size == 0 {
			missing = append(missing, field.name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	list := strings.Join(missing, ", ")
	if last := strings.LastIndex(list, ", "); last >= 0 {
		list = list[:last] + " or" + list[last+1:]
	}
	message := fmt.Sprintf("%s gives collectives no %s", name, list)
	if plan.sequence.Size == 0 {
		message += ", so matches across ranks are inferred"
	}
	return []record.NoteInfo{{Code: "nccl_lacks_fields", Message: message, Cure: "use an unstripped " + v.name + " 2.27 or later"}}
}

func (v vendor) versionName(version int) string {
	// Up to 2.8 the minor number has one digit.
	major := 10000
	if version < major {
		major = 1000
	}
	if version < 2000 || version >= 10*major {
		return v.name
	}
	return fmt.Sprintf("%s %d.%d.%d", v.name, version/major, version%major/100, version%100)
}
