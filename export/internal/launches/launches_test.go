package launches

import (
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

func TestAProductClaimsOnlyItsOwnKernels(t *testing.T) {
	mine, other := &event.Process{ID: event.ProcessID{PID: 1}}, &event.Process{ID: event.ProcessID{PID: 2}}
	kernels := []event.Event{
		{Name: "before", Process: mine, TID: 1, Launch: 1, Time: 5},
		{Name: "first", Process: mine, TID: 1, Launch: 2, Time: 11},
		{Name: "other process", Process: other, TID: 1, Launch: 3, Time: 12},
		{Name: "other thread", Process: mine, TID: 2, Launch: 3, Time: 12},
		{Name: "second", Process: mine, TID: 1, Launch: 4, Time: 13},
		{Name: "after", Process: mine, TID: 1, Launch: 6, Time: 21},
	}
	// Its third kernel was cut off.
	product := event.Event{Kind: event.KindGEMM, Process: mine, TID: 1, Launch: 2, Count: event.Some[uint64](3), Time: 10, HostDuration: event.Some[int64](10)}
	for _, earlier := range []int{0, maxHeld - 3, 3 * maxHeld} {
		var claimed []string
		released := 0
		w := New(func(k *Kernel) {
			if released++; k.Product.Kind == event.KindGEMM {
				claimed = append(claimed, k.Name)
			}
		})
		for range earlier {
			w.Hold(&event.Event{})
		}
		for i := range kernels {
			w.Hold(&kernels[i])
		}
		w.Claim(&product)
		w.Flush()
		if !slices.Equal(claimed, []string{"first", "second"}) || released != earlier+len(kernels) {
			t.Errorf("after %d kernels: claimed %q, released %d", earlier, claimed, released)
		}
	}
}
