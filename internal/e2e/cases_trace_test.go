//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gtrace/gtrace/internal/testbed/generated"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

func TestKernelsThatOverlapOrTouchKeepTheirDurationsInPerfetto(t *testing.T) {
	t.Parallel()
	var want []generated.Span
	// They touch, cross, nest, share a start, share an end, and are the same.
	for _, s := range [][2]int64{
		{0, 100}, {100, 200}, {200, 201}, {300, 400}, {350, 450}, {399, 500}, {600, 700}, {620, 680},
		{800, 850}, {800, 900}, {870, 900}, {1000, 1100}, {1000, 1100},
	} {
		want = append(want, generated.Span{Start: 1e6 + s[0], End: 1e6 + s[1]})
	}
	dir := t.TempDir()
	must(t, generated.WriteSpans(dir, want))
	runWell(t, gtraceIn(dir, "export", "node0.gtrace", "-o", "trace.pftrace"))
	loaded := traceproc.Open(t, filepath.Join(dir, "trace.pftrace"))
	loaded.CheckClean()

	var got []generated.Span
	for _, s := range loaded.Slices() {
		if strings.HasPrefix(s.Track, streamRow) && s.Name == generated.Kernel {
			got = append(got, generated.Span{Start: s.TS, End: s.TS + s.Dur})
		}
	}
	slices.SortFunc(got, func(a, b generated.Span) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	for i := len(got) - 1; i >= 0; i-- {
		shift := got[0].Start - want[0].Start
		got[i] = generated.Span{Start: got[i].Start - shift, End: got[i].End - shift}
	}
	if !slices.Equal(got, want) {
		t.Errorf("Perfetto shows %v, want %v", got, want)
	}
}

func TestTenMillionEventsTakeFlatMemoryAndGetAWayToCutThem(t *testing.T) {
	p := startPuppet(t)
	tr := startTraceWith(t, gtraceIn(t.TempDir(), "-p", p.pidText(), "-o", captureFile, "-o", "whole.pftrace"))
	launchMillions := func(n int) {
		for range n {
			// do would keep each launch.
			_, err := fmt.Fprintln(p.orders, "launch 1000000")
			must(t, err)
			must(t, p.out.SetReadDeadline(time.Now().Add(patience)))
			_, err = p.answers.ReadString('\n')
			must(t, err)
		}
	}
	// The peak that wait gives would include the test's own.
	process, err := procfs.NewProc(tr.Process.Pid)
	must(t, err)
	var peak uint64
	running := func() bool {
		status, _ := process.NewStatus() // once it has ended, it has no figure
		peak = max(peak, status.VmHWM)
		return status.VmHWM > 0
	}
	launchMillions(2)
	running()
	early := peak
	launchMillions(8)
	must(t, tr.Process.Signal(syscall.SIGINT))
	// On a busy machine the export takes longer than pollUntil waits.
	for deadline := time.Now().Add(10 * patience); running() && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	must(t, tr.Wait())
	t.Logf("peak memory: %d MB at 2 million events, %d MB at 10 million", early>>20, peak>>20)
	if fourBytesEach := uint64(4 * 8e6); early == 0 || peak > early+fourBytesEach {
		t.Error("memory grows with the trace")
	}

	advice := regexp.MustCompile(`Perfetto UI may not hold: cut it with gtrace (export .*) -o (\S+)`).FindStringSubmatch(tr.Stderr())
	if advice == nil {
		t.Fatalf("no warning says how to cut the trace:\n%s", tr.Stderr())
	}
	r := runWell(t, typedIn(tr.dir, advice[1]+" -o "+advice[2]))
	size := func(name string) int64 {
		info, err := os.Stat(tr.path(name))
		must(t, err)
		return info.Size()
	}
	if part, whole := size(advice[2]), size("whole.pftrace"); strings.Contains(r.stderr, "may not hold") || part > whole/2 {
		t.Errorf("the advice leaves %d of %d bytes: %v", part, whole, r)
	}
}
