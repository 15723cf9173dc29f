package decode

import (
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func TestActivityOnAnotherClockHasNoSpan(t *testing.T) {
	const started, now = 500e6, 1e9
	for name, c := range map[string]struct {
		begin, end uint64
		timed      bool
	}{
		"on the boot clock":         {started + 1000, started + 3000, true},
		"blank":                     {0, 0, false},
		"ticks, before the process": {now / 10, now/10 + 200, false},
		"Unix time":                 {1.7e18, 1.7e18 + 2000, false},
		"ends before it begins":     {started + 3000, started + 1000, false},
		"ends after it was read":    {started + 1000, 2 * now, false},
	} {
		s := newScript(t, record.ProcessInfo{Start: started / 10e6})
		s.hit(record.TracerActivity, record.Fields{
			record.ActivityDomain: record.DomainHSAOps, record.ActivityOp: record.OpCopy, record.ActivityDevice: 0,
			record.ActivityBegin: c.begin, record.ActivityEnd: c.end, record.ActivityDetail: 0,
		})
		var want event.Span
		if c.timed {
			want = event.Span{Timing: event.Device, Start: int64(c.begin), Duration: 2000}
		}
		all := s.decoded()
		got := all.of(event.KindActivity)
		if len(got) != 1 || got[0].Span != want || slices.Contains(all.notes(), "activity_untimed") == c.timed {
			t.Errorf("%s: got %+v with the notes %q", name, got, all.notes())
		} else if got[0].Bytes.OK || got[0].Activity.Device.OK {
			t.Errorf("%s: ROCr's copy has a size or a device, which its record leaves blank", name)
		}
	}
}

func TestDispatchTakesOnlyItsOwnNameAndCountsOnce(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.hitAs(record.ProfilerKernelName, 1, record.Fields{record.DispatchKernel: 7}, "_Z4gemmv.kd")
	for _, kernel := range []uint64{7, 7, 8} {
		s.hit(record.ProfilerActivity, record.Fields{
			record.ProfilerVariant: record.VariantDispatch, record.DispatchKernel: kernel,
			record.DispatchBegin: 1000 * kernel, record.DispatchEnd: 1000*kernel + 500,
		})
	}
	var names []string
	for _, e := range s.decoded().of(event.KindActivity) {
		names = append(names, e.Name)
	}
	if want := []string{"gemm()", "unknown kernel"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}
