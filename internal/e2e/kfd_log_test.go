//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// kfdSoundLines returns every line that ROCr logs rightly, with every trigger, for both GPUs.
func kfdSoundLines(pid int, from rocm.BootTime) (byGPU [2]string) {
	for i, gpu := range rocm.GPUs {
		add := func(id int, format string, arguments ...any) {
			from += 1000
			byGPU[i] += fmt.Sprintf("%x %d -%d %s\n", id, from, pid, fmt.Sprintf(format, arguments...))
		}
		for trigger := range 5 {
			add(7, "@7f000%04x(%x) %c", trigger, gpu.ID, "WR"[trigger%2])
			add(5, "@7f0000000(200) 0->%x %[1]x:0 %d", gpu.ID, trigger)
			add(6, "@7f0000000(200) 0->%x %d", gpu.ID, trigger)
			add(8, "@7f000%04x(%x) %c", trigger, gpu.ID, "MU"[trigger%2])
			add(5, "@10(fffff) %x->0 0:0 %d", gpu.ID, trigger)
			add(0xb, "@%x(1) %x %d", trigger, gpu.ID, trigger)
			add(6, "@10(fffff) %x->0 %d 0", gpu.ID, trigger)
		}
		// The cause that ROCr gives a restore is right only by chance, as it is here.
		add(9, "%x 0", gpu.ID)
		add(0xa, "%x 0", gpu.ID)
		for trigger := range 7 {
			add(9, "%x %d", gpu.ID, trigger)
		}
	}
	return byGPU
}

func kfdLogOfROCr(t *testing.T, lines string) rocm.SVMLog {
	t.Helper()
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	log, err := version.SVMLog([]byte(lines))
	must(t, err)
	if strings.Count(log.Text, "\n") != strings.Count(lines, "\n") {
		t.Fatalf("ROCr logged:\n%s", log.Text)
	}
	return log
}

func TestTheSVMLogEqualsROCrsOwn(t *testing.T) {
	t.Parallel()
	machine, job, tr := kfdIdleJob(t, rocm.MachineOptions{SMIReadSize: 100}, "-o", "svm-log=svm.log")
	lines := kfdSoundLines(job.PID, rocm.Now()-1e6)
	for gpu, text := range lines {
		must(t, machine.SendSMI(gpu, []byte(text)))
	}
	tr.stop()
	got, theirs := string(contentOf(t, tr.dir, "svm.log")), kfdLogOfROCr(t, lines[0]+lines[1])

	// Two processes have two sets of handles.
	want := theirs.Text
	for i, agent := range theirs.Agents {
		ours := regexp.MustCompile(fmt.Sprintf(`GPU%d\(0x[0-9a-f]+\)`, i)).FindString(got)
		want = strings.ReplaceAll(want, fmt.Sprintf("GPU%d(%#x)", i, agent), ours)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(got, kfdExport(t, tr.path(captureFile), "svm-log")); diff != "" {
		t.Errorf("the replay differs: %s", diff)
	}
}

func TestROCrsLogReadsAsTheLinesThatItWasMadeFrom(t *testing.T) {
	t.Parallel()
	byGPU := kfdSoundLines(42, 5e9)
	lines, dir := byGPU[0]+byGPU[1], t.TempDir()
	theirs := kfdLogOfROCr(t, lines).Text
	untidy := func(text string) []byte {
		return []byte("\nstep 1\n" + strings.ReplaceAll(text, "\n", "\r\n\r\nloss 0.3\r\n"))
	}
	stream, log := putFile(t, dir, "stream/smi", untidy(lines)), putFile(t, dir, "log/out.txt", untidy(theirs))

	want := kfdEventsIn(t, stream, "kfd")
	names := strings.NewReplacer(fmt.Sprintf("kfd:%x", rocm.GPUs[0].ID), "GPU0", fmt.Sprintf("kfd:%x", rocm.GPUs[1].ID), "GPU1")
	for i := range want {
		e := &want[i]
		e.GPU, e.From, e.To = names.Replace(e.GPU), names.Replace(e.From), names.Replace(e.To)
		if strings.HasPrefix(e.Trigger, "unknown_") {
			e.Trigger = "unknown"
		}
	}
	if diff := cmp.Diff(want, kfdEventsIn(t, log, "kfd"), cmpopts.IgnoreFields(kfdEvent{}, "PID")); diff != "" || len(want) != 2*28 {
		t.Errorf("of %d events: %s", len(want), diff)
	}
	if diff := cmp.Diff(theirs, kfdExport(t, dir+"/log", "svm-log")); diff != "" {
		t.Errorf("the log does not survive an export: %s", diff)
	}
	report := runWell(t, gtraceIn(dir, "report", "log")).stdout
	wantPhrases(t, strings.Join(strings.Fields(report), " "), "page_fault", "not Unix times")
	runWell(t, gtraceIn(dir, "export", "stream", "log", "-o", "both.pftrace", "-o", "both.pb.gz", "-o", "both.csv"))
}
