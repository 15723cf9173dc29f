package input

import (
	"container/heap"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/event"
)

// Align puts captures of several hosts on one clock, for which it reads them once more. It must come
// before Start and Each. A pipe cannot be read twice, and keeps its wall time.
func (s *Stream) Align(ctx context.Context) (clocks.Alignment, error) {
	if len(s.sources) < 2 {
		return clocks.Alignment{}, nil
	}
	read := s.read.Load()
	for _, source := range s.sources {
		s.scan(source.path, func(e *event.Event) bool { source.host = e.Where(); return source.host == "" })
	}
	s.read.Store(read)
	if !slices.ContainsFunc(s.sources, func(other *source) bool { return other.host != s.sources[0].host }) {
		return clocks.Alignment{}, nil
	}
	s.size.Add(s.size.Load())
	var all clocks.Samples
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, source := range s.sources {
		group.Go(func() error {
			var own clocks.Samples
			events := 0
			s.scan(source.path, func(e *event.Event) bool {
				own.Add(e)
				events++
				return events%checkEvery != 1 || ctx.Err() == nil
			})
			mutex.Lock()
			defer mutex.Unlock()
			all.Merge(&own)
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return clocks.Alignment{}, err
	}
	s.clocks = all.Align()
	for _, source := range s.sources {
		source.locate(s.clocks)
	}
	heap.Init(&s.sources)
	return s.clocks, nil
}

// scan leaves it to Each to say what is wrong with a file.
func (s *Stream) scan(path string, visit func(*event.Event) bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	reader, err := decode.NewReader(meteredFile{file, s})
	for err == nil || reader != nil && errors.Is(err, decode.ErrDamaged) {
		var e *event.Event
		if e, err = reader.Read(); err == nil && !visit(e) {
			return
		}
	}
}
