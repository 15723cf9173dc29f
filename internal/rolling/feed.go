package rolling

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/event"
)

const (
	// The decoder may be this far behind: a minute of an idle machine, or some seconds of a busy one.
	maxQueuedSegments = 256
	maxQueuedBytes    = 16 << 20
	// maxEndsBytes holds the ends of more processes than the decoder follows.
	maxEndsBytes = 4 << 20
)

// breakMark is no segment. A decoder takes it for damage, and pairs nothing across it.
const breakMark = "segments were skipped here"

// A feed hands segments to the decoder, and skips those that it has no time for.
type feed struct {
	queue  chan []byte
	queued atomic.Int64
	// unread belongs to the decoder.
	unread []byte

	// The rest is under the Buffer's mutex.
	skipping bool
	skipped  uint64
	// ends has the skipped records that end a process, without which the decoder would keep it for good.
	ends []byte
}

func newFeed() *feed {
	return &feed{queue: make(chan []byte, maxQueuedSegments), unread: capture.Header()}
}

func (f *feed) offer(s *segment, ends []byte, packer *capture.Packer) {
	// Each break cancels what is pending, so the decoder first catches up by half.
	share := 1
	if f.skipping {
		share = 2
	}
	if len(f.queue) >= maxQueuedSegments/share || f.queued.Load() >= int64(maxQueuedBytes/share) {
		f.skipping, f.skipped = true, f.skipped+s.hits
		if len(f.ends) < maxEndsBytes {
			f.ends = append(f.ends, ends...)
		}
		return
	}
	if f.skipping {
		f.send(append([]byte(breakMark), packAt(packer, s.from, s.toUnix, f.ends)...))
		f.skipping, f.ends = false, nil
	}
	f.send(s.packed)
}

func (f *feed) send(b []byte) {
	f.queued.Add(int64(len(b)))
	f.queue <- b
}

func (f *feed) close() { close(f.queue) }

func (f *feed) Read(b []byte) (int, error) {
	if len(f.unread) == 0 {
		next, open := <-f.queue
		if !open {
			return 0, io.EOF
		}
		f.queued.Add(-int64(len(next)))
		f.unread = next
	}
	n := copy(b, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

// Decode shows visit each event as it comes, until the Buffer is closed. It may be called once. Where
// visit is too slow, segments are skipped, and a lost event marks the place.
func (b *Buffer) Decode(visit func(*event.Event)) error {
	events, err := decode.NewReader(b.feed)
	if err != nil {
		return err
	}
	for {
		switch e, err := events.Read(); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, decode.ErrDamaged):
		case err != nil:
			return err
		case e.Kind == event.KindLost && e.Name == "damaged capture":
			visit(&event.Event{
				Kind: event.KindLost, Name: "decoder behind", Time: e.Time, Host: e.Host,
				Message: "records came faster than they could be decoded", Cure: "give gtrace more CPU, or lower --max-overhead",
			})
		default:
			visit(e)
		}
	}
}
