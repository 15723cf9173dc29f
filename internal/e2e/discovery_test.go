//go:build linux

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// wantAllTraced attaches to a job, and compares what it then does with the trace.
func wantAllTraced(t *testing.T, p *puppet) events {
	t.Helper()
	tr := attach(t, p.pid)
	made := p.do("launch 3", "old-thread 3", "new-thread 3")
	all := tr.stop()
	wantLaunches(t, all, made)
	if waits := len(all.of("wait")); waits != 3 {
		t.Errorf("%d waits are traced, want 3", waits)
	}
	p.finish()
	return all
}

func startPuppetOnCopy(t *testing.T, dir, name string) (p *puppet, library string) {
	t.Helper()
	library = putFile(t, dir, name, contentOf(t, caseFile(t, "libcuda.so.1")))
	return startPuppetWith(t, exec.Command(caseFile(t, "job"), "load "+library)), library
}

func TestLibraryIsFoundWhateverItsPathHolds(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"my libs/libcuda.so.1", "my  \tlibs/cuda (deleted)", "my \xff\x1b[2J/lib"} {
		t.Run(fmt.Sprintf("%q", name), func(t *testing.T) {
			dir := t.TempDir()
			putFile(t, dir, "my", contentOf(t, caseFile(t, "libshim.so")))
			p, _ := startPuppetOnCopy(t, dir, name)
			wantAllTraced(t, p)
		})
	}
}

func TestDeletedLibraryIsTraced(t *testing.T) {
	t.Parallel()
	p, library := startPuppetOnCopy(t, t.TempDir(), "libcuda.so.1")
	must(t, os.Remove(library))
	wantAllTraced(t, p)
}

func TestUpgradedLibraryIsTraced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, library := startPuppetOnCopy(t, dir, "libcuda.so.1")
	must(t, os.Rename(putFile(t, dir, "new", contentOf(t, caseFile(t, "libshim.so"))), library))
	wantAllTraced(t, p)
}

func TestDriverIsFoundByItsSymbols(t *testing.T) {
	t.Parallel()
	t.Run("in another library", func(t *testing.T) {
		wantAllTraced(t, startPuppetWith(t, exec.Command(caseFile(t, "job"), "load "+caseFile(t, "libbundle.so"))))
	})
	t.Run("in the program", func(t *testing.T) {
		wantAllTraced(t, startPuppetWith(t, exec.Command(caseFile(t, "job-static"))))
	})
}

func TestNCCLIsFoundByItsSymbols(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	nccl, err := testbed.InstallNCCL(testbed.DefaultNCCL)
	must(t, err)
	nccl, err = nccl.Stripped()
	must(t, err)
	nccl, err = nccl.CopyTo(filepath.Join(t.TempDir(), "libtorch_cuda.so"))
	must(t, err)
	job, _, all := traceSteps(t, testbed.Options{NCCL: nccl, Steps: 1})
	if maps := contentOf(t, fmt.Sprintf("/proc/%d/maps", job.RankPIDs[0])); bytes.Contains(maps, []byte("libnccl")) {
		t.Fatal("the job has mapped a libnccl")
	}
	wantCollectiveCounts(t, job, all)
}

func wantCollectiveCounts(t *testing.T, job *testbed.Job, all events) {
	t.Helper()
	for rank, pid := range job.RankPIDs {
		truth, err := job.TruthAfterGate(rank)
		must(t, err)
		if got, want := len(all.from(pid).of("collective")), len(truth.Of(testbed.KindCollective)); got != want || want == 0 {
			t.Errorf("rank %d made %d collectives, and %d are traced; remarks: %q", rank, want, got, remarksIn(all))
		}
	}
}

func TestLaunchThroughAPreloadedShimCountsOnce(t *testing.T) {
	t.Parallel()
	job := exec.Command(caseFile(t, "job"), loadTinyDriver(t))
	job.Env = []string{"LD_PRELOAD=" + caseFile(t, "libshim.so")}
	wantAllTraced(t, startPuppetWith(t, job))
}

func TestShimGivesWayToADriverThatIsLoadedLater(t *testing.T) {
	t.Parallel()
	job := exec.Command(caseFile(t, "job"))
	job.Env = []string{"LD_PRELOAD=" + caseFile(t, "libshim.so")}
	p := startPuppetWith(t, job)
	tr := attach(t, p.pid)
	p.do(loadTinyDriver(t))
	// Only the driver has the wait.
	pollUntil(t, "the driver is traced", func() bool {
		p.do("launch 1")
		return len(eventsSoFar(t, tr.path(captureFile)).of("wait")) > 0
	})
	last := p.do("launch 3")
	all := tr.stop()
	wantLaunchesOrGap(t, all, p.made)
	wantLastLaunches(t, all, last)
}

func TestLibraryLoadedAfterTheAttachIsTracedOrTheGapIsReported(t *testing.T) {
	t.Parallel()
	traced, p := startPuppet(t), startPuppetWith(t, exec.Command(caseFile(t, "job")))
	tr := attach(t, traced.pid, "-p", p.pidText())
	p.do(loadTinyDriver(t), "launch 3")
	p.launchUntilTraced(tr.path(captureFile))
	last := p.do("old-thread 3")
	all := tr.stop()
	wantLaunchesOrGap(t, all, p.made)
	wantLastLaunches(t, all, last)
}

func TestCorruptFilesInTheJobDoNotHideItsLibrary(t *testing.T) {
	t.Parallel()
	whole := contentOf(t, caseFile(t, "libbundle.so"))
	spoiled := func(from, to int) []byte {
		content := slices.Clone(whole)
		for i := from; i < to; i++ {
			content[i] = 0x7f
		}
		return content
	}
	const sectionTableField, countFields, headerSize, sectionHeaderSize, sizeField = 40, 56, 64, 64, 32
	sections := int(binary.LittleEndian.Uint64(whole[sectionTableField:]))
	files := [][]byte{
		[]byte("no ELF file"), whole[:headerSize/2], whole[:len(whole)/2],
		spoiled(sectionTableField, sectionTableField+8), spoiled(countFields, headerSize),
		spoiled(headerSize, sections), spoiled(sections, len(whole)),
	}
	for header := sections; header < len(whole); header += sectionHeaderSize {
		files = append(files, spoiled(header+sizeField, header+sizeField+8), spoiled(header+sizeField+8, header+sizeField+12))
	}
	dir, p := t.TempDir(), startPuppet(t)
	for i, content := range files {
		p.do("map " + putFile(t, dir, fmt.Sprint("corrupt", i), content))
	}
	wantPhrases(t, runWell(t, gtraceIn("", "check", "-p", p.pidText())).stdout, "libcuda.so.1", "cannot be read")
	if all := wantAllTraced(t, p); len(notesNamed(all, "unreadable_file")) == 0 {
		t.Errorf("no note names a corrupt file: %q", remarksIn(all))
	}
}

// Without the right to override modes, root is as it is on a file system that distrusts it.
func TestFileThatRootCannotOpenDoesNotHideTheLibrary(t *testing.T) {
	t.Parallel()
	p := startPuppet(t)
	private := putFile(t, t.TempDir(), "private.so", contentOf(t, caseFile(t, "libbundle.so")))
	p.do("map " + private)
	must(t, os.Chmod(private, 0))
	command := exec.Command("setpriv", "--bounding-set=-dac_override,-dac_read_search", gtrace, "-p", p.pidText(), "-o", eventsFile)
	command.Dir = t.TempDir()
	tr := startTraceWith(t, command)
	p.do("launch 3")
	all := tr.stop()
	wantLaunches(t, all, p.made)
	wantPhrases(t, strings.Join(remarksIn(all), "\n"), "private.so cannot be read (permission denied)")
}
