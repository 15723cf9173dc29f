package analyze

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const maxBandwidthRows = 1 << 12

type bandwidths map[sizeClass]*rates

type sizeClass struct {
	name         string
	ranks, nodes event.Optional[int]
	// upTo is a power of two.
	upTo uint64
}

type rates struct {
	calls              uint64
	asRun, transferred rate
}

type rate struct{ bytes, nanoseconds float64 }

func (r *rate) add(e *event.Event) {
	if _, bus := e.Bandwidth(); bus.OK {
		r.bytes += bus.Value * float64(e.Span.Duration)
		r.nanoseconds += float64(e.Span.Duration)
	}
}

func (r rate) perSecond() *float64 {
	if r.nanoseconds == 0 {
		return nil
	}
	return new(r.bytes / r.nanoseconds)
}

func (b bandwidths) of(e *event.Event) *rates {
	key := sizeClass{e.Name, e.Comm.Ranks, e.Comm.Nodes, 1 << min(bits.Len64(e.Bytes.Value-1), 63)}
	if b[key] == nil && len(b) < maxBandwidthRows {
		b[key] = new(rates)
	}
	return b[key]
}

func (b bandwidths) add(e *event.Event) {
	if e.Span.Timing != event.Device || e.Comm == nil || e.Bytes.Value == 0 {
		return
	}
	if r := b.of(e); r != nil {
		r.calls++
		r.asRun.add(e)
	}
}

func (b bandwidths) addTransfer(c *comm, kind collectiveKind, nanoseconds int64) {
	e := event.Event{
		Kind: event.KindCollective, Name: kind.operation.String(), Bytes: event.Some(kind.bytes),
		Comm: &event.Communicator{Ranks: c.size, Nodes: c.nodes}, Span: event.Span{Timing: event.Device, Duration: nanoseconds},
	}
	if r := b.of(&e); r != nil && event.EndsTogether(e.Name) {
		r.transferred.add(&e)
	}
}

// A Bandwidth is that of the collectives of one type and size, on communicators of one shape.
type Bandwidth struct {
	Name  string `json:"name"`
	Ranks *int   `json:"nranks,omitempty"`
	Nodes *int   `json:"nnodes,omitempty"`
	// The sizes are above half of UpTo.
	UpTo     uint64 `json:"bytes_up_to"`
	Calls    uint64 `json:"calls"`
	Duration int64  `json:"duration_ns"`
	// Bus includes the wait for other ranks, and Transfer does not.
	Bus      *float64 `json:"busbw_gbs,omitempty"`
	Transfer *float64 `json:"transfer_busbw_gbs,omitempty"`
}

// rows puts first those that took longest.
func (b bandwidths) rows() (rows []Bandwidth) {
	for key, r := range b {
		rows = append(rows, Bandwidth{
			Name: text.Valid(key.name), Ranks: key.ranks.Pointer(), Nodes: key.nodes.Pointer(), UpTo: key.upTo, Calls: r.calls,
			Duration: int64(r.asRun.nanoseconds), Bus: r.asRun.perSecond(), Transfer: r.transferred.perSecond(),
		})
	}
	slices.SortFunc(rows, func(a, b Bandwidth) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UpTo, b.UpTo), cmp.Compare(a.Calls, b.Calls))
	})
	return rows
}
