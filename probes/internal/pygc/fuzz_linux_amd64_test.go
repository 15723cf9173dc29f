package pygc

import (
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
)

func FuzzInterpreterFile(f *testing.F) {
	const minor, madeUp = 12, `void say(const char *, ...); long work(int); extern int debug;
long collect(int generation) {
  if (__builtin_expect(debug, 0)) say("gc: collecting generation %d...\n", generation);
  long n = work(generation) + work(0);
  if (__builtin_expect(debug, 0)) say("gc: done, %zd unreachable", n);
  return n;
}`
	file := fuzzing.NewFile(f)
	for _, level := range []string{"-O0", "-O2"} {
		seed := fuzzing.Library(f, madeUp, level, "-s")
		if _, err := place(file.With(f, seed), minor); err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		fuzzing.LimitMemory(t, 256)
		probes, _ := place(file.With(t, contents), minor)
		for _, p := range probes {
			if p.Offset() >= uint64(len(contents)) {
				t.Errorf("a probe is at %#x, outside the file", p.Offset())
			}
		}
	})
}
