//go:build linux

package e2e

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

// sampleFolder holds both ranks' captures under misleading names, among other files.
func sampleFolder(t *testing.T) string {
	t.Helper()
	dir := openFolder(t)
	putFile(t, dir, "rank1.bin", contentOf(t, sampleCapture(t, 0)))
	putFile(t, dir, "deeper/rank0.jsonl", contentOf(t, sampleCapture(t, 1)))
	putFile(t, dir, "notes.txt", []byte("no capture\n"))
	return dir
}

func TestExportMergesAFolderByContentWithoutRoot(t *testing.T) {
	t.Parallel()
	dir := sampleFolder(t)
	r := runWell(t, withoutRoot(gtraceIn(dir, "export", ".", "rank1.bin", "-o", "jsonl=-")))
	for rank := range 2 {
		wantNumbers(t, parseEvents(t, []byte(r.stdout)), rank, numbersFrom(1, sampleLaunches))
	}
	if r.stderr != "Aligned to node00: node01 by wall time, with an unknown error\n" {
		t.Errorf("messages: %s", r.stderr)
	}
}

func TestExportReadsStandardInput(t *testing.T) {
	t.Parallel()
	command := gtraceIn("", "export", "-", "-o", "jsonl=-")
	command.Stdin = bytes.NewReader(contentOf(t, sampleCapture(t, 0)))
	wantNumbers(t, parseEvents(t, []byte(runWell(t, command).stdout)), 0, numbersFrom(1, sampleLaunches))
}

func TestExportKeepsOnlyTheRanksAskedFor(t *testing.T) {
	t.Parallel()
	all := exportedEvents(t, sampleFolder(t), "--ranks", "1,4-7")
	wantNumbers(t, all, 0, nil)
	wantNumbers(t, all, 1, numbersFrom(1, sampleLaunches))
}

func TestExportCutsByTimeInEveryNotation(t *testing.T) {
	t.Parallel()
	capture := sampleCapture(t, 0)
	whole := exportedEvents(t, capture)
	kernels := whole.of("kernel")
	before := func(launch int) int64 { return (kernels[launch-1].Time + kernels[launch].Time) / 2 }
	for name, format := range map[string]func(int64) string{
		"ts_ns":    func(ns int64) string { return fmt.Sprint(ns) },
		"date":     func(ns int64) string { return time.Unix(0, ns).Format(time.RFC3339Nano) },
		"duration": func(ns int64) string { return time.Duration(ns - whole[0].Time).String() },
		"seconds":  func(ns int64) string { return fmt.Sprintf("%f", time.Duration(ns-whole[0].Time).Seconds()) },
	} {
		t.Run(name, func(t *testing.T) {
			cut := exportedEvents(t, capture, "--from", format(before(sampleBatchSize)), "--to", format(before(2*sampleBatchSize)))
			wantNumbers(t, cut, 0, numbersFrom(sampleBatchSize+1, 2*sampleBatchSize))
		})
	}
}

func TestOutputFormatFollowsTheExtensionUnlessNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	host, err := os.Hostname()
	must(t, err)
	putFile(t, dir, "a.csv", []byte("to be replaced"))
	runWell(t, gtraceIn(dir, "export", sampleCapture(t, 0),
		"-o", "a.csv", "-o", "b.pb.gz", "-o", "c.pftrace", "-o", "d-%h.jsonl", "-o", "jsonl=e=1.csv"))
	if got, want := namesIn(t, dir), []string{"a.csv", "b.pb.gz", "c.pftrace", "d-" + host + ".jsonl", "e=1.csv"}; !slices.Equal(got, want) {
		t.Fatalf("wrote %q, want %q", got, want)
	}
	all := parseEvents(t, contentOf(t, dir, "d-"+host+".jsonl"))
	wantNumbers(t, all, 0, numbersFrom(1, sampleLaunches))
	wantNumbers(t, parseEvents(t, contentOf(t, dir, "e=1.csv")), 0, numbersFrom(1, sampleLaunches))
	rows, err := csv.NewReader(bytes.NewReader(contentOf(t, dir, "a.csv"))).ReadAll()
	if err != nil || len(rows) != 1+len(all) {
		t.Errorf("the CSV has %d rows for %d events: %v", len(rows), len(all), err)
	}
	if p, err := profile.ParseData(contentOf(t, dir, "b.pb.gz")); err != nil || len(p.Sample) == 0 {
		t.Errorf("the profile is empty or unreadable: %v", err)
	}
	const firstPacketTag = 0x0a
	if trace := contentOf(t, dir, "c.pftrace"); trace[0] != firstPacketTag || !bytes.Contains(trace, []byte("cuStreamSynchronize")) {
		t.Errorf("c.pftrace is no Perfetto trace of the capture: %.40q", trace)
	}
}

func TestReportCutsAsExportDoes(t *testing.T) {
	t.Parallel()
	report := runWell(t, gtraceIn(sampleFolder(t), "report", ".", "--ranks", "1", "--from", "0s"))
	wantPhrases(t, report.stdout, "Traced 1 rank on node01")
}

func TestReportSummarisesAllRanks(t *testing.T) {
	t.Parallel()
	dir := sampleFolder(t)
	text := runWell(t, withoutRoot(gtraceIn(dir, "report", "."))).stdout
	wantPhrases(t, text, "2 ranks", "Kernels", fmt.Sprint(" ", 2*sampleLaunches, " "), "cuStreamSynchronize")

	var report struct {
		Findings       *[]any
		Hosts          []string
		Kernels, Waits []struct{ Calls int }
	}
	object := runWell(t, withoutRoot(gtraceIn(dir, "report", "--json", "."))).stdout
	must(t, json.Unmarshal([]byte(object), &report))
	if report.Findings == nil || len(*report.Findings) > 0 || strings.Join(report.Hosts, " ") != "node00 node01" ||
		len(report.Kernels) != 1 || report.Kernels[0].Calls != 2*sampleLaunches ||
		len(report.Waits) != 1 || report.Waits[0].Calls != 2*sampleBatches {
		t.Errorf("want no findings, and both hosts' launches and waits:\n%s", object)
	}
}

func TestCopiesOfACaptureCountOnceAndTheLongestIsRead(t *testing.T) {
	t.Parallel()
	dir, whole := t.TempDir(), contentOf(t, sampleCapture(t, 0))
	putFile(t, dir, "a.gtrace", whole[:len(whole)/2])
	putFile(t, dir, "b.gtrace", whole)
	putFile(t, dir, "c.gtrace", whole)
	wantNumbers(t, exportedEvents(t, dir), 0, numbersFrom(1, sampleLaunches))
}
