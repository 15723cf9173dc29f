//go:build linux

package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

var recordROCmSample = flag.Bool("record-rocm-sample", false, "record testdata/captures/rocm-v1.* again; needs root")

// The sample is two steps of training with forced profiling. The emulator's log of its packets is
// kept beside it, each with times that count from its own start.
var (
	rocmSampleCapture = testbed.Testdata("captures/rocm-v1.gtrace")
	rocmSampleTruth   = testbed.Testdata("captures/rocm-v1.truth.jsonl")
)

func recordROCmCapture(t *testing.T) {
	job := rocm.Start(t, rocm.Options{Steps: 2, ForceProfiling: true})
	const asNode = `echo node00 >/proc/sys/kernel/hostname && exec "$@"`
	command := rocm.StartMachine(t, rocm.MachineOptions{}).Gtrace(gtrace, "-p", strconv.Itoa(job.PID), "-o", rocmSampleCapture)
	tr := startTraceWith(t, exec.Command("unshare", slices.Concat([]string{"--uts", "sh", "-c", asNode, "sh"}, command.Args)...))
	must(t, job.Run())
	must(t, tr.Stop())

	file, err := os.Create(rocmSampleTruth)
	must(t, err)
	for _, p := range withROCmTruth(t, job, tr, nil).truth.Packets {
		p.Span = rocm.Span{GPU: p.GPU, End: p.End - p.Start}
		must(t, json.NewEncoder(file).Encode(p))
	}
	must(t, file.Close())
}

func TestEarlierROCmCaptureStillOpens(t *testing.T) {
	if *recordROCmSample {
		recordROCmCapture(t)
	}
	var packets []rocm.Packet
	for line := range strings.Lines(string(contentOf(t, rocmSampleTruth))) {
		var p rocm.Packet
		must(t, json.Unmarshal([]byte(line), &p))
		packets = append(packets, p)
	}
	all := exportedEvents(t, rocmSampleCapture)
	m := &mismatches{t: t}
	for _, r := range (rocmTrace{events: all, truth: rocm.Truth{Packets: packets}}).packets(t) {
		if r.packet.Type != rocm.Kernel {
			continue
		}
		if e := r.event; e.Timing != "device" || max(*e.Duration-int64(r.packet.End), int64(r.packet.End)-*e.Duration) > deviceDurationSlack {
			m.add("%s took %d ns, and has a %q span of %q", r, r.packet.End, e.Timing, fieldText(e.Duration))
		}
	}
	kinds := distinctOf(all, func(e event) string { return e.Kind })
	wantPhrases(t, strings.Join(kinds, " "), "alloc", "code_object", "copy", "free", "wait")
}
