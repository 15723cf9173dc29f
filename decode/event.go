package decode

import "github.com/gtrace/gtrace/internal/event"

// An Event is one thing that a traced job did, or one thing that gtrace has to say about the
// trace. It holds what the JSON Lines format shows, in a group for each subject, and its methods give
// what follows from that, such as Bandwidth. What is not known is the zero value: an empty string,
// a nil pointer, or a number whose OK is false.
type Event = event.Event

// A Kind says what an Event is. Later releases add kinds.
type Kind = event.Kind

// The kinds, which docs/formats.md describes.
const (
	KindCollective = event.KindCollective
	KindKernel     = event.KindKernel
	KindGraph      = event.KindGraph
	KindCopy       = event.KindCopy
	KindAlloc      = event.KindAlloc
	KindFree       = event.KindFree
	KindWait       = event.KindWait
	KindRange      = event.KindRange
	KindMark       = event.KindMark
	KindGroup      = event.KindGroup
	KindComm       = event.KindComm
	KindCounter    = event.KindCounter
	KindLost       = event.KindLost
	KindNote       = event.KindNote
	KindProcess    = event.KindProcess

	KindBarrier      = event.KindBarrier
	KindAccess       = event.KindAccess
	KindCodeObject   = event.KindCodeObject
	KindKernelSymbol = event.KindKernelSymbol
	KindKFD          = event.KindKFD
	KindActivity     = event.KindActivity
	KindSample       = event.KindSample

	KindGEMM      = event.KindGEMM
	KindAttention = event.KindAttention
	KindGC        = event.KindGC
	KindMemset    = event.KindMemset
	KindState     = event.KindState
)

// Timing says where the times of an Event's Span came from.
type Timing = event.Timing

// The timings, which docs/timing.md describes.
const (
	Untimed  = event.Untimed
	Bound    = event.Bound
	Observed = event.Observed
	Device   = event.Device
)
