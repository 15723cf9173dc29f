//go:build linux

package probes

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/text"
	"github.com/gtrace/gtrace/probes/internal/child"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/privilege"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/python"
	"github.com/gtrace/gtrace/probes/internal/rocm"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/survey"
)

// Check writes, for people, what could be traced of the PIDs and their descendants, how
// well, and why not. With no PIDs it looks at every process. It attaches nothing, and returns an
// error where Attach would.
func Check(out io.Writer, options Options) error {
	roots, err := findRoots(options.PIDs)
	if err != nil {
		return err
	}
	var report strings.Builder
	if err := checkKernel(&report); err != nil {
		return err
	}
	pids, err := proc.Family(roots)
	if len(roots) == 0 {
		pids, err = proc.All()
	}
	if err != nil {
		return fmt.Errorf("list processes: %w", err)
	}
	found, denied := checkProcesses(&report, slices.DeleteFunc(pids, child.Is), options.sysfs())
	if found == 0 && len(denied) == 0 && len(roots) == 0 {
		report.WriteString("\nNo process has a GPU library loaded.\n")
	}
	if _, err := io.WriteString(out, report.String()); err != nil {
		return err
	}
	if found == 0 && len(roots) > 0 {
		if len(denied) > 0 {
			return unreadableError(denied[0])
		}
		return noLibraryError(roots)
	}
	return nil
}

func checkKernel(report *strings.Builder) error {
	programs, err := loadPrograms(os.Getpagesize())
	if err != nil {
		return err
	}
	defer programs.Close()
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return err
	}
	fmt.Fprintf(report, "Linux %s\n", unix.ByteSliceToString(name.Release[:]))
	if programs.Multi() {
		report.WriteString("  probes         attach and detach at once, with uprobe_multi\n")
	} else {
		report.WriteString("  probes         one perf event each, so detaching is slow; Linux 6.10 cures that\n")
	}
	if !survey.ReturnsAreSafe() {
		report.WriteString("  return probes  left out, since they would kill a job that has a seccomp filter\n")
	} else {
		report.WriteString("  return probes  safe, also under a seccomp filter\n")
	}
	return nil
}

// checkProcesses returns how many processes can be traced, and those that gtrace may not read.
// Those that are alike share one entry.
func checkProcesses(report *strings.Builder, pids []int, sysfs string) (found int, denied []int) {
	files := space.NewFiles()
	var entries []string
	alike := map[string][]string{}
	for _, pid := range pids {
		entry, traceable, err := checkProcess(files, pid, sysfs)
		if errors.Is(err, os.ErrPermission) {
			entry, denied = "  cannot be read; "+privilege.Cure(privilege.Reading...)+"\n", append(denied, pid)
		} else if err != nil && proc.MainThreadEnded(pid) {
			entry = fmt.Sprintf("  cannot be traced: %v\n", proc.ErrMainThreadEnded)
		}
		info, _, err := proc.Describe(pid)
		if entry == "" || err != nil {
			continue
		}
		if traceable {
			found++
		}
		if alike[entry] == nil {
			entries = append(entries, entry)
		}
		alike[entry] = append(alike[entry], fmt.Sprintf("%d (%s)", pid, text.Terminal(info.Command)))
	}
	for _, entry := range entries {
		fmt.Fprintf(report, "\npid %s\n%s", strings.Join(alike[entry], ", "), entry)
	}
	return found, denied
}

func checkProcess(files *space.Files, pid int, sysfs string) (entry string, traceable bool, err error) {
	addresses, err := space.New(files, pid)
	if err != nil {
		return "", false, err
	}
	defer addresses.Close()
	if err := addresses.Refresh(); err != nil {
		return "", false, err
	}
	targets, notes, release := survey.Targets(addresses)
	defer release()

	// Processes that load the same libraries in another order are alike too.
	slices.SortStableFunc(targets, func(a, b survey.Target) int {
		return cmp.Or(slices.Index(library.Tables, a.Library.Table)-slices.Index(library.Tables, b.Library.Table),
			cmp.Compare(a.Module.Mapping.Path, b.Module.Mapping.Path))
	})
	var lines strings.Builder
	for _, target := range targets {
		placement := target.Place(addresses, true)
		placement.Release()
		if notes = append(notes, placement.Notes...); len(placement.Groups) > 0 {
			describeTarget(&lines, target, placement.Probes())
		}
	}
	if runtime, ok := survey.Find(targets, &rocr.Runtime); ok {
		amd, more := rocm.Check(sysfs, pid, addresses, runtime.Module)
		for _, line := range amd {
			describe(&lines, line.Label, line.Text)
		}
		notes = append(notes, more...)
	}
	for _, line := range gpuTimes(addresses, targets) {
		describe(&lines, "GPU times", line)
	}
	if len(targets) > 0 {
		line, more := python.Check(addresses)
		if notes = append(notes, more...); line != "" {
			describe(&lines, "Python", line)
		}
	}
	if len(targets) > 0 && !survey.HasDriver(targets) {
		notes = append(notes, record.NoteInfo{Message: "neither the CUDA driver nor ROCr is loaded, so there is no GPU work yet; each is traced when it loads"})
	}
	if len(targets) > 0 && !survey.ReturnsAreSafe() {
		notes = append(notes, survey.NoReturns)
	}
	for _, note := range notes {
		describeNote(&lines, note)
	}
	return lines.String(), len(targets) > 0, nil
}

func describeTarget(out io.Writer, target survey.Target, probes []library.Probe) {
	detail := text.Plural(uint64(len(probes)), "function")
	var stepped []string
	for _, p := range probes {
		if p.Site.Stepped {
			stepped = append(stepped, p.Symbol)
		}
	}
	if len(stepped) > 0 {
		detail += fmt.Sprintf(", %d of them slow to probe (such as %s)", len(stepped), demangle.Filter(stepped[0], demangle.NoParams))
	}
	if target.Library.Detail != "" {
		detail = target.Library.Detail + "; " + detail
	}
	fmt.Fprintf(out, "  %-13s  %s\n  %13s  %s\n", target.Library.Table.Name, text.Terminal(target.Module.Mapping.Path), "", detail)
}

func describeNote(out io.Writer, note record.NoteInfo) {
	message := note.Message + "."
	if note.Cure != "" {
		message += " Cure: " + note.Cure + "."
	}
	describe(out, "not seen", message)
}

func describe(out io.Writer, label, message string) {
	for _, line := range text.Wrap(text.Terminal(message), 82) {
		fmt.Fprintf(out, "  %-13s  %s\n", label, line)
		label = ""
	}
}
