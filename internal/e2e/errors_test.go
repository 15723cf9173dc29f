//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// keptOutputs name files that exist in a folderWithEarlierOutputs, and one that does not.
const keptOutputs = " -o old.gtrace -o old.jsonl -o new.pftrace"

func folderWithEarlierOutputs(t *testing.T) string {
	t.Helper()
	dir := openFolder(t)
	putFile(t, dir, "old.gtrace", contentOf(t, sampleCapture(t, 0)))
	putFile(t, dir, "old.jsonl", []byte("an earlier result\n"))
	must(t, os.Chmod(filepath.Join(dir, "old.gtrace"), 0o666))
	must(t, os.Chmod(filepath.Join(dir, "old.jsonl"), 0o666))
	return dir
}

func typedIn(dir, line string) *exec.Cmd { return gtraceIn(dir, strings.Fields(line)...) }

// noSuchPID is above the kernel's largest.
const noSuchPID = "4194305"

func TestWrongUsageGivesStatusTwo(t *testing.T) {
	const pid = "-p " + noSuchPID
	for line, phrase := range map[string]string{
		"":                                      "say what to trace",
		"--":                                    "say what to trace",
		"--frobnicate":                          "--frobnicate",
		"exprot old.gtrace":                     `did you mean "export"`,
		"-p":                                    "needs an argument",
		"-p python":                             "pgrep",
		"--pid=":                                "matched nothing",
		"-p 0":                                  "no pid",
		pid + " -- true":                        "only one of",
		pid + " -d soon":                        "duration",
		pid + " -d 0":                           "above 0",
		pid + " --buffer 1":                     "16K",
		pid + " -o out.txt":                     "cannot tell the format",
		pid + " -o svg=out":                     "unknown format",
		pid + " -o csv=":                        "names no file",
		pid + " -o a.csv -o ./a.csv":            "two outputs",
		pid + " -o csv=- -o jsonl=-":            "two outputs",
		"check " + pid + " python":              "unexpected argument",
		"report":                                "name a capture",
		"open":                                  "name a capture",
		"open old.gtrace --ui nonsense":         "not the address",
		"completion tcsh":                       "name a shell",
		"export old.gtrace":                     "say what to write",
		"export old.gtrace -o new.gtrace":       "export cannot write a capture",
		"export old.gtrace -o csv=old.gtrace":   "is an input",
		"export . -o csv=./old.gtrace":          "is an input",
		"export . -o old.jsonl --ranks 3-1":     "no rank",
		"export . -o old.jsonl --from 2 --to 1": "later than --from",
	} {
		t.Run(line, func(t *testing.T) {
			wantRefusal(t, typedIn(folderWithEarlierOutputs(t), line), 2, phrase, "--help")
		})
	}
}

func TestMissingProcessIsNamed(t *testing.T) {
	for _, line := range []string{"-p " + noSuchPID + keptOutputs, "check -p " + noSuchPID} {
		wantRefusal(t, typedIn(folderWithEarlierOutputs(t), line), 1, "no process has pid "+noSuchPID)
	}
}

func TestTracingWithoutRootAsksForSudo(t *testing.T) {
	pid := "-p " + strconv.Itoa(os.Getpid())
	for _, line := range []string{pid + keptOutputs, "check " + pid, keptOutputs + " -- touch started"} {
		wantRefusal(t, withoutRoot(typedIn(folderWithEarlierOutputs(t), line)), 1, "needs root", "sudo")
	}
}

func TestProcessWithoutAGPULibraryIsRefused(t *testing.T) {
	p := startPuppetWith(t, exec.Command(caseFile(t, "job")))
	wantRefusal(t, typedIn(folderWithEarlierOutputs(t), "-p "+p.pidText()+keptOutputs), 1, "no GPU library", p.pidText())
	r := run(t, gtraceIn("", "check", "-p", p.pidText()))
	if r.status != 1 || !strings.Contains(r.stderr, "no GPU library") {
		t.Errorf("check: %v", r)
	}
}

func TestCommandThatCannotStartCostsNoFile(t *testing.T) {
	testbed.RequireRoot(t)
	for _, command := range []string{"no-such-command", "./no-such-command", "./old.jsonl"} {
		t.Run(command, func(t *testing.T) {
			wantRefusal(t, typedIn(folderWithEarlierOutputs(t), keptOutputs+" -- "+command), 1, command)
		})
	}
}

var unwritableOutputs = map[string]string{
	"missing/out.csv":    "folder does not exist",
	"missing/out.gtrace": "folder does not exist",
	"old.jsonl/out.csv":  "not a folder",
	"csv=.":              "is a folder",
}

func TestTraceRefusesAnUnwritableOutput(t *testing.T) {
	p := startPuppet(t)
	for output, why := range unwritableOutputs {
		wantRefusal(t, typedIn(folderWithEarlierOutputs(t), "-d 1 -p "+p.pidText()+keptOutputs+" -o "+output), 1, "cannot write", why)
	}
}

func TestExportRefusesAnUnwritableOutput(t *testing.T) {
	dir := folderWithEarlierOutputs(t)
	must(t, os.Mkdir(filepath.Join(dir, "locked"), 0o555))
	for output, why := range map[string]string{"missing/out.csv": "folder does not exist", "locked/out.csv": "permission denied"} {
		wantRefusal(t, withoutRoot(typedIn(dir, "export old.gtrace -o old.jsonl -o "+output)), 1, "cannot write "+output, why)
	}
}

func TestInputThatIsNoCaptureIsNamed(t *testing.T) {
	dir := folderWithEarlierOutputs(t)
	putFile(t, dir, "empty.gtrace", nil)
	putFile(t, dir, "text.gtrace", []byte("a text that is longer than a capture's header\n"))
	putFile(t, dir, "folder/notes.txt", nil)
	for _, input := range []string{"missing.gtrace", "empty.gtrace", "text.gtrace", "folder"} {
		for _, command := range []string{"export -o old.jsonl old.gtrace", "report"} {
			wantRefusal(t, typedIn(dir, command+" "+input), 1, input, "capture")
		}
	}
}

func TestCutThatHoldsNothingIsRefused(t *testing.T) {
	for _, cut := range []string{"--ranks 5", "--from 1h"} {
		wantRefusal(t, typedIn(folderWithEarlierOutputs(t), "export old.gtrace -o old.jsonl "+cut), 1, "no event is within")
	}
}
