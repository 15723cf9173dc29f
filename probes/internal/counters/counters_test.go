//go:build linux

package counters

import (
	"bufio"
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

type scripted struct {
	read   func() ([]counter.Sample, error)
	closed func()
}

func (s scripted) GPUs() ([]counter.GPU, error)    { return nil, nil }
func (s scripted) Read() ([]counter.Sample, error) { return s.read() }
func (s scripted) Close()                          { s.closed() }

func TestASourceThatKeepsGPUsOpenRestsBetweenJobs(t *testing.T) {
	var pids []int
	var log []string
	s := onlyDuringJobs(func(source.Machine) source.Source {
		return scripted{
			read:   func() ([]counter.Sample, error) { log = append(log, "read"); return nil, nil },
			closed: func() { log = append(log, "closed") },
		}
	})(source.Machine{PIDs: func() []int { return pids }})
	for _, pids = range [][]int{nil, {7}, {7}, nil, nil, {8}} {
		_, _ = s.Read()
	}
	if got := strings.Join(log, " "); got != "read read closed read" {
		t.Error(got)
	}
}

func TestSourcesThatHangOrPanicAreReportedAndHoldNoOtherUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		defer close(never)
		set := &Set{machine: source.Machine{Interval: time.Second}}
		for name, read := range map[string]func() ([]counter.Sample, error){
			"stuck":  func() ([]counter.Sample, error) { <-never; return make([]counter.Sample, 1), errors.New("too late") },
			"faulty": func() ([]counter.Sample, error) { panic("at fault") },
			"sound":  func() ([]counter.Sample, error) { return make([]counter.Sample, 1), nil },
		} {
			set.workers = append(set.workers, &worker{name: name, source: scripted{read, func() {}}, busy: make(chan struct{}, 1)})
		}
		ctx, cancel := context.WithTimeout(t.Context(), 99500*time.Millisecond)
		defer cancel()
		samples, codes := 0, ""
		set.Poll(ctx, func(r counter.Reading) {
			samples += len(r.Samples)
			for _, p := range r.Problems {
				codes += p.Code + " "
			}
		})
		if set.Close(); samples != 100 || codes != "counters_failed counters_stuck counters_stuck counters_stuck " {
			t.Errorf("%d samples, and the problems %s", samples, codes)
		}
	})
}

func TestModelIsThatOfItsOwnVendor(t *testing.T) {
	const list = "# comment\n1002  AMD\n\t2330  Other\n10de  NVIDIA\n# comment\n\t2329  Near\n\t\t2330 0001  Board\n\t2330  GH100\n8086  Intel\n\t0001  Later\n"
	for device, want := range map[uint64]string{0x2330: "GH100", 1: ""} {
		if got := findModel(bufio.NewScanner(strings.NewReader(list)), 0x10de, device); got != want {
			t.Errorf("%x is %q", device, got)
		}
	}
}
