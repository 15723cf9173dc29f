//go:build linux

package rocm

import (
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

func TestBenchRunsItsLoops(t *testing.T) {
	bench := must(must(Install(DefaultVersion))(t).StartBench())(t)
	defer bench.Close()
	const calls = 20_000 // more than either ring holds
	for _, loop := range []testbed.Loop{testbed.EmptyLoop, DispatchLoop, LaunchLoop} {
		if timing := must(bench.Run(loop, calls))(t); timing.Calls != calls || timing.NsPerCall <= 0 {
			t.Errorf("%d calls of %s: %+v", calls, loop, timing)
		}
	}
}
