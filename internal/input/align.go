package input

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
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
		if err := s.scan(source.path, func(e *event.Event) bool { source.host = e.Where(); return source.host == "" }); err != nil {
			return clocks.Alignment{}, err
		}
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
			err := s.scan(source.path, func(e *event.Event) bool {
				own.Add(e)
				events++
				return events%checkEvery != 1 || ctx.Err() == nil
			})
			mutex.Lock()
			defer mutex.Unlock()
			all.Merge(&own)
			return cmp.Or(err, context.Cause(ctx))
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

// scan fails only for lack of memory. It leaves it to Each to say what is wrong with a file.
func (s *Stream) scan(path string, visit func(*event.Event) bool) error {
	file := openRegular(path)
	if file == nil {
		return nil
	}
	defer file.Close()
	reader, err := decode.NewReader(meteredFile{file, s})
	for err == nil || reader != nil && errors.Is(err, decode.ErrDamaged) {
		var e *event.Event
		if e, err = reader.Read(); err == nil && !visit(e) {
			break
		}
	}
	if errors.Is(err, errOutOfProportion) {
		return err
	}
	return nil
}
