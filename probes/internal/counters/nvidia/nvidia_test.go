//go:build linux

package nvidia

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// open reads a script that stands in for --query-gpu, and can keep files in $0.*.
func open(t *testing.T, script string) *reader {
	folder := t.TempDir()
	script = "#!/bin/sh\ncase $1 in --query-compute-apps*) exec sleep 600; esac\n" + script
	if err := os.WriteFile(filepath.Join(folder, "nvidia-smi"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	r := Open(source.Machine{Sysfs: folder, GPUs: []counter.GPU{{Vendor: counter.NVIDIA, Driver: "nvidia"}}}).(*reader)
	t.Cleanup(r.Close)
	return r
}

// readUntil returns every gpu_busy and problem up to the first gpu_busy of this value.
func readUntil(t *testing.T, r *reader, last float64) (busy []float64, problems []counter.Problem) {
	t.Helper()
	for began := time.Now(); !slices.Contains(busy, last); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("got only %v and %v", busy, problems)
		}
		samples, err := r.Read()
		for _, s := range samples {
			if s.Name == counter.Busy {
				busy = append(busy, s.Value)
			}
		}
		problems = append(problems, slices.DeleteFunc(counter.Problems(err), func(p counter.Problem) bool { return p == *otherNamespace })...)
	}
	return busy, problems
}

func TestALoopThatHangsIsReplacedAndNotQuoted(t *testing.T) {
	r := open(t, `if mkdir $0.ran 2>/dev/null; then echo "`+busyRow+`"; else echo "`+strings.Replace(busyRow, " 97,", " 5,", 1)+`"; fi; exec sleep 600`)
	r.smi.patience = time.Second
	busy, problems := readUntil(t, r, 5)
	if !slices.Equal(busy, []float64{97, 5}) || len(problems) == 0 || problems[0].Code != "nvidia_smi_stuck" {
		t.Errorf("got %v and %v", busy, problems)
	}
}

func TestALoopThatFailsIsQuotedAndStartedAgain(t *testing.T) {
	r := open(t, `if mkdir $0.ran 2>/dev/null; then echo "Failed to initialize NVML: Driver/library version mismatch"; exit 18; fi
		echo "Unable to determine the device handle for GPU1"; echo "`+busyRow+`"; exec sleep 600`)
	_, problems := readUntil(t, r, 97)
	_, err := r.Read()
	problems = append(problems, counter.Problems(err)...)
	if len(problems) != 2 || !strings.Contains(problems[0].Message, "version mismatch") || !strings.Contains(problems[1].Message, "device handle") {
		t.Errorf("got %v", problems)
	}
}

func TestOnlyNVIDIAsOwnDriverIsAsked(t *testing.T) {
	if s := Open(source.Machine{GPUs: []counter.GPU{{Vendor: counter.AMD}}}); s != nil {
		t.Errorf("got %v for AMD", s)
	}
	_, err := Open(source.Machine{GPUs: []counter.GPU{{Vendor: counter.NVIDIA, Driver: "vfio-pci"}}}).Read()
	if !slices.Equal(codes(err), []string{"nvidia_driver"}) {
		t.Errorf("got %v", err)
	}
}
