package input

import (
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"runtime/metrics"
)

// Tables are bounded by their entries, and a long name can be packed into a few bytes, so a small forged capture
// could fill them with gigabytes. What real ones take follows their number and size, and is far below this.
const (
	baseMemory    = 1 << 30
	memoryPerFile = 16 << 20
	memoryPerByte = 256
)

// errOutOfProportion is about all of a Stream's files together.
var errOutOfProportion = errors.New("the input takes far more memory than its size explains, and may be forged")

// A meteredFile counts what is read towards its Stream's progress, and fails once the memory is out of proportion.
type meteredFile struct {
	io.Reader
	stream *Stream
}

func (f meteredFile) Read(b []byte) (int, error) {
	if err := f.stream.checkMemory(); err != nil {
		return 0, err
	}
	n, err := f.Reader.Read(b)
	f.stream.read.Add(int64(n))
	return n, err
}

func (s *Stream) checkMemory() error {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	used := int64(live[0].Value.Uint64())
	allowed := baseMemory + memoryPerFile*int64(len(s.files)) + memoryPerByte*s.read.Load()
	if used <= allowed {
		return nil
	}
	if chosen := debug.SetMemoryLimit(-1); chosen != math.MaxInt64 && used <= chosen {
		return nil
	}
	return fmt.Errorf("%w (%d MB so far): if you trust it, set a higher limit, such as GOMEMLIMIT=%dGiB", errOutOfProportion, used>>20, 4*(used>>30))
}
