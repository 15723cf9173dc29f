//go:build linux

package drm

import (
	"math"
	"testing"
	"time"
)

func FuzzFdinfo(f *testing.F) {
	const identity = "drm-pdev:\t0000:03:00.0\ndrm-client-id:\t3\n"
	f.Add(identity+"drm-engine-gfx:\t5 ns\ndrm-memory-vram: \t1 KiB\n", identity+"drm-engine-gfx:\t4 ns\ndrm-engine-capacity-gfx:\t0\n")
	f.Add(identity+"drm-cycles-rcs:\t1\ndrm-total-cycles-rcs:\t7\n", identity+"drm-cycles-rcs:\t2\ndrm-total-cycles-rcs:\t7\ndrm-engine-\x1b:\t1 ns")
	f.Fuzz(func(t *testing.T, before, after string) {
		now := parse(after)
		if now == nil {
			return
		}
		all := sums{}
		all.addClient(1, now, parse(before), time.Second)
		for _, s := range all.samples() {
			if !(s.Value >= 0) || math.IsInf(s.Value, 0) || len(all) > maxEngines+len(memories) || len(s.Name) > 32 {
				t.Errorf("%+v of %d", s, len(all))
			}
		}
	})
}
