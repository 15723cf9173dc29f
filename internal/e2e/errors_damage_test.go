//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// segmentStarts returns the offset of each of a capture's segments, and then its size.
func segmentStarts(t *testing.T, capture []byte) (offsets []int) {
	t.Helper()
	for i := range capture {
		if bytes.HasPrefix(capture[i:], []byte("gseg")) {
			offsets = append(offsets, i)
		}
	}
	if len(offsets) < sampleBatches {
		t.Fatalf("the sample has only %d segments", len(offsets))
	}
	return append(offsets, len(capture))
}

func TestDamagedCaptureIsRefusedUnlessTheDamageIsSkipped(t *testing.T) {
	whole := contentOf(t, sampleCapture(t, 0))
	starts := segmentStarts(t, whole)
	for i := range len(starts) - 2 {
		for part, offset := range map[string]int{"header": starts[i] + 5, "body": starts[i+1] - 3} {
			t.Run(fmt.Sprintf("%s of segment %d", part, i), func(t *testing.T) {
				damaged := slices.Clone(whole)
				damaged[offset] ^= 0x40
				dir := folderWithEarlierOutputs(t)
				putFile(t, dir, "bad.gtrace", damaged)
				wantRefusal(t, typedIn(dir, "export bad.gtrace -o old.jsonl -o new.csv"), 1, "bad.gtrace", "damaged", "--skip-damage")
				wantRefusal(t, typedIn(dir, "report bad.gtrace"), 1, "bad.gtrace", "damaged")

				r := runWell(t, typedIn(dir, "export bad.gtrace --skip-damage -o jsonl=-"))
				wantPhrases(t, r.stderr, "warning", "bad.gtrace", "skipped")
				all := parseEvents(t, []byte(r.stdout))
				kept := launchNumbers(all, 0)
				if len(kept) < sampleLaunches-sampleBatchSize {
					t.Errorf("one segment held at most one batch, but only %v are left", kept)
				}
				if len(kept) < sampleLaunches && len(all.of("lost")) == 0 {
					t.Errorf("the trace does not show where launches are missing; remarks: %q", remarksIn(all))
				}
			})
		}
	}
}

func TestCaptureThatWasCutShortOpensWithAWarning(t *testing.T) {
	whole := contentOf(t, sampleCapture(t, 0))
	starts := segmentStarts(t, whole)
	dir := folderWithEarlierOutputs(t)
	putFile(t, dir, "short.gtrace", whole[:starts[1]-1])
	wantRefusal(t, typedIn(dir, "export short.gtrace -o old.jsonl"), 1, "short.gtrace", "before its first whole segment")

	var kept []int
	for i := 1; i < len(starts)-1; i++ {
		for _, size := range []int{starts[i], starts[i] + 5, starts[i+1] - 1} {
			putFile(t, dir, "short.gtrace", whole[:size])
			r := runWell(t, typedIn(dir, "export short.gtrace -o jsonl=-"))
			if strings.Count(r.stderr, "\n") != 1 || !strings.Contains(r.stderr, "warning: short.gtrace was cut short") {
				t.Errorf("cut to %d bytes: want one warning, got %q", size, r.stderr)
			}
			numbers := launchNumbers(parseEvents(t, []byte(r.stdout)), 0)
			if len(numbers) < len(kept) || !slices.Equal(numbers, numbersFrom(1, len(numbers))) {
				t.Errorf("cut to %d bytes, it has launches %v; shorter, it had %v", size, numbers, kept)
			}
			kept = numbers
		}
	}
	if len(kept) < sampleLaunches-sampleBatchSize {
		t.Errorf("without its last byte, the capture has only launches %v", kept)
	}
}

func TestFullDiskEndsTheTraceWithAnErrorAndACaptureThatOpens(t *testing.T) {
	box, dir := newSandbox(t), t.TempDir()
	runWell(t, box.command("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", dir))
	const earlier = "an earlier result\n"
	putFile(t, box.path(dir), eventsFile, []byte(earlier))
	p := startPuppetWith(t, box.command(caseFile(t, "job"), loadTinyDriver(t)))
	tr := box.startTrace(dir, "-p", p.pidText())
	first := p.do("launch 10")
	p.awaitOnDisk(tr.path(captureFile))
	pollUntil(t, "gtrace says that the disk is full", func() bool {
		p.do("launch 1000")
		return strings.Contains(tr.Stderr(), "gtrace: ")
	})
	if err := tr.Wait(); tr.ProcessState.ExitCode() != 1 || strings.Count(tr.Stderr(), "\ngtrace: ") != 1 {
		t.Errorf("want status 1 and one error, got %v", err)
	}
	wantPhrases(t, tr.Stderr(), "the disk is full", "gtrace export")

	if names := namesIn(t, tr.dir); !slices.Equal(names, []string{captureFile, eventsFile}) {
		t.Errorf("the folder holds %q", names)
	}
	if now := string(contentOf(t, tr.dir, eventsFile)); now != earlier {
		t.Errorf("the earlier output has become %.80q", now)
	}
	all := exportedEvents(t, filepath.Join(tr.dir, captureFile))
	wantLaunches(t, all, p.made[:max(len(first), len(all.of("kernel")))])
	p.finish()
}

func TestExportToAFullDiskKeepsTheEarlierFile(t *testing.T) {
	box, dir := newSandbox(t), t.TempDir()
	runWell(t, box.command("mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", dir))
	putFile(t, box.path(dir), "old.jsonl", []byte("an earlier result\n"))
	command := box.command(gtrace, "export", sampleCapture(t, 0), "-o", filepath.Join(dir, "old.jsonl"))
	command.Dir = box.path(dir)
	wantRefusal(t, command, 1, "old.jsonl", "the disk is full")
}
