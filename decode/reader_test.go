package decode

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func TestUnknownKindsAndFieldsAreSkipped(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.hit(record.Launch, record.Fields{record.LaunchStream: streamA, record.LaunchGridX: 4, record.MaxFields - 1: 9})
	for _, kind := range []record.Kind{31, 63, 95, 127, 60000} {
		s.hitAs(kind, 1, record.Fields{0: 1}, "a tail")
	}
	all := s.decoded()
	if kernels := all.of(event.KindKernel); len(all) != 2 || len(kernels) != 1 || kernels[0].Grid[0] != 4 {
		t.Errorf("events: %+v", all)
	}
}

func TestKernelIsNamedThroughNVCCsLauncher(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.write(record.DefineAddress, 0, record.Fields{record.AddressValue: 0x500}, "app\x00_Z25__device_stub__Z6kernelPfPf")
	s.hit(record.Launch, record.Fields{record.LaunchCaller: 0x500})
	if e := s.decoded().of(event.KindKernel)[0]; e.Name != "kernel(float*)" || e.NamedBy != event.ByCaller {
		t.Errorf("named %q by %s", e.Name, e.NamedBy)
	}
}

func TestStepOfTheWallClockLeavesDurationsAlone(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.write(record.Clock, 0, record.Fields{record.ClockUnix: uint64(s.now + 3600e9)}, "")
	s.sync(streamA)
	if e := s.decoded().of(event.KindKernel)[0]; e.Span.Duration != 2*tick || e.Span.Start != e.Time || e.Time < 3600e9 {
		t.Errorf("kernel at %d with span %+v", e.Time, e.Span)
	}
}

// Each five bytes of the input are a record: its kind, its thread, two fields and their value.
func FuzzAnyRecordsDecodeWithoutPanic(f *testing.F) {
	f.Add([]byte{64, 1, 1, 4, 1, 69, 1, 0, 1, 1, 70, 1, 1, 4, 1, 32, 1, 8, 0, 1, 38, 1, 0, 0, 1, 12, 1, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		s := newScript(t, record.ProcessInfo{})
		var open record.Kind
		for ; len(data) >= 5; data = data[5:] {
			kind := record.Kind(data[0] % 128)
			if kind != record.Return {
				open = kind
			}
			s.thread = uint32(data[1] % 3)
			value := uint64(data[4] % 8)
			s.hitAs(kind, uint16(open), record.Fields{record.Field(data[2] % 20): value, record.Field(data[3] % 20): value}, "")
		}
		r, err := NewReader(bytes.NewReader(s.bytes()))
		for err == nil {
			_, err = r.Read()
		}
		if !errors.Is(err, io.EOF) {
			t.Error(err)
		}
	})
}

func TestRuntimeLaunchThatNeverReachesTheDriverIsNoted(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.hit(record.RuntimeLaunch, nil)
	s.hit(record.RuntimeLaunch, nil)
	if notes := s.decoded().notes(); len(notes) != 1 || notes[0] != "launch_not_in_driver" {
		t.Errorf("notes: %v", notes)
	}
}
