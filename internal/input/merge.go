package input

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/event"
)

// A Stream merges captures by time.
type Stream struct {
	// Damaged is told of each damaged part of a capture. Reading stops if it is nil or fails.
	Damaged func(error) error
	// CutShort, if set, is told of a capture that ends before its trace did, and of what it is made of.
	CutShort func(path, unit string)
	// Complete says that no input is still growing, so that events may wait for those after them.
	Complete bool

	sources sources
	files   []*os.File
	read    atomic.Int64
	size    atomic.Int64
	clocks  clocks.Alignment
}

// checkEvery is how many events may pass before a cancelled context is noticed.
const checkEvery = 4096

// Open opens captures. The caller must Close the Stream.
func Open(paths []string) (*Stream, error) {
	s := &Stream{Complete: true}
	for _, path := range paths {
		if err := s.open(path); err != nil {
			s.Close()
			if errors.Is(err, errOutOfProportion) {
				return nil, err
			}
			if errors.Is(err, capture.ErrNotCapture) {
				if name := packer(path); name != "" {
					return nil, fmt.Errorf("%s is compressed: if it is a capture or a log, unpack it with %s -d", path, name)
				}
				return nil, fmt.Errorf("%s is %w: name the .gtrace file that the trace left, or a log that has events", path, err)
			}
			return nil, fmt.Errorf("cannot read %s: %w", path, cause(err))
		}
	}
	return s, nil
}

func (s *Stream) open(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	s.files = append(s.files, file)
	if info, err := file.Stat(); err == nil {
		s.size.Add(info.Size())
		s.Complete = s.Complete && info.Mode().IsRegular()
	}
	return s.Add(path, meteredFile{file, s})
}

// Add adds a capture that is already open.
func (s *Stream) Add(name string, in io.Reader) error {
	reader, err := decode.NewReader(in)
	if err != nil {
		return err
	}
	if len(s.sources) > 0 && s.sources[0].SinceBoot() != reader.SinceBoot() {
		return fmt.Errorf("it does not merge with %s, since an i915-perf recording or a log of AMD's driver has no wall times: "+
			"name captures or logs, and not both", s.sources[0].path)
	}
	heap.Push(&s.sources, &source{Reader: reader, path: name, own: reader.Position(), aligned: reader.Position()})
	return nil
}

// Start returns the Unix time at which the earliest capture begins. It must come before Each.
func (s *Stream) Start() (start int64) {
	for _, source := range s.sources {
		// A capture whose first segment is damaged has no position yet.
		if position := source.aligned; start == 0 || position != 0 && position < start {
			start = position
		}
	}
	return start
}

// Progress returns how many bytes of the files have been read, and how many there are. It is safe
// for concurrent use.
func (s *Stream) Progress() (read, size int64) { return s.read.Load(), s.size.Load() }

// Each shows every event to visit, which must not keep it, until visit returns false.
func (s *Stream) Each(ctx context.Context, visit func(*event.Event) bool) error {
	if n := len(s.sources); n > 1 || n == 1 && s.Complete {
		const mostInBatch, inAllBatches = 512, 1 << 16
		stop := make(chan struct{})
		defer close(stop)
		for _, source := range s.sources {
			source.decodeAhead(max(min(inAllBatches/n, mostInBatch), 1), stop)
		}
	}
	for n := 0; len(s.sources) > 0; n++ {
		if n%checkEvery == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		first := s.sources[0]
		e, position, err := first.next()
		switch {
		case err == nil:
			if e.Kind == event.KindNote && e.Name == event.NoteCutShort && s.CutShort != nil {
				s.CutShort(first.path, first.unit())
			}
			if s.clocks.Apply(e); !visit(e) {
				return nil
			}
			if len(s.sources) > 1 && position != first.own {
				first.own = position
				first.locate(s.clocks)
				heap.Fix(&s.sources, 0)
			}
		case errors.Is(err, io.EOF):
			heap.Pop(&s.sources)
		case errors.Is(err, decode.ErrDamaged) && s.Damaged != nil:
			if err := s.Damaged(fmt.Errorf("%s: %w", first.path, err)); err != nil {
				return err
			}
		case errors.Is(err, errOutOfProportion):
			return err
		default:
			return fmt.Errorf("cannot read %s: %w", first.path, cause(err))
		}
	}
	return nil
}

// Close closes the files.
func (s *Stream) Close() {
	for _, file := range s.files {
		file.Close()
	}
}

// sources is a heap, with the capture that is furthest behind on top.
type sources []*source

func (h sources) Len() int           { return len(h) }
func (h sources) Less(i, j int) bool { return h[i].aligned < h[j].aligned }
func (h sources) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *sources) Push(x any)        { *h = append(*h, x.(*source)) }

func (h *sources) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
