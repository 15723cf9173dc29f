package python

import (
	"strconv"

	"github.com/gtrace/gtrace/internal/testbed"
)

// StartLaunchBench is testbed.StartLaunchBench with depth Python frames under the loops, each with
// code of its own. With fromC, each is entered through a call in C. RunFor is not supported.
func StartLaunchBench(build Build, libcuda string, depth int, fromC bool) (*testbed.Bench, error) {
	loops, err := compile("loops.c", "loops.so", "-shared", "-fPIC")
	if err != nil {
		return nil, err
	}
	bench, err := testbed.StartBench(build.Command("bench.py", libcuda, loops, strconv.Itoa(depth), strconv.FormatBool(fromC)))
	if err != nil {
		return nil, err
	}
	bench.Program = loops
	return bench, nil
}
