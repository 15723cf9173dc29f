package svmlog

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/event"
)

func convert(t *testing.T, text string) string {
	t.Helper()
	r, err := decode.NewReader(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	w := New(&out)
	for e, err := r.Read(); err == nil; e, err = r.Read() {
		if err := w.Write(e); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheLogIsRightWhereROCrsIsWrongAndReadsBackTheSame(t *testing.T) {
	got := convert(t, "a 1 -7 a\n9 2 -7 a 1\n5 3 -7 @100(140000) 0->a 0:0 0\na 4 -7 a R\n2 1:1\n6 5 -7 @100(140000) 0->a 0 -12\n"+
		"a 6 -7 a \x00\n7 7 -7 @1(a) R\ne 8 -1 3\n8 9 -7 @1(a) U\n")
	const want = `ROCr HMM event: 1 QUEUE_RESTORE UNKNOWN GPU(kfd:a)
ROCr HMM event: 2 QUEUE_EVICTION USERPTR GPU(kfd:a)
ROCr HMM event: 3 MIGRATE_START PREFETCH CPU->GPU(kfd:a) [0x100000, 0x1400fffff]
ROCr HMM event: 4 QUEUE_RESTORE_RESCHEDULED USERPTR GPU(kfd:a)
ROCr HMM event: 5 MIGRATE_END PREFETCH CPU->GPU(kfd:a) [0x100000, 0x1400fffff] ERROR -12
ROCr HMM event: 6 QUEUE_RESTORE USERPTR GPU(kfd:a)
ROCr HMM event: 7 PAGE_FAULT_START Read GPU(kfd:a) 4096
ROCr HMM event: 8 DROPPED 3
ROCr HMM event: 9 PAGE_FAULT_END Map GPU(kfd:a) 4096
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(want, convert(t, want)); diff != "" {
		t.Error(diff)
	}
}

func TestLinesDoNotPileUp(t *testing.T) {
	var out bytes.Buffer
	w := New(&out)
	for i := range int64(maxHeld + 5000) {
		if err := w.Write(&event.Event{Kind: event.KindKFD, Name: event.Unmap, Driver: &event.DriverEvent{Boottime: event.Some(i)}}); err != nil {
			t.Fatal(err)
		}
	}
	if !strings.HasPrefix(out.String(), "ROCr HMM event: 0 UNMAP") {
		t.Errorf("before Close, the output starts with %.50q", out.String())
	}
}
