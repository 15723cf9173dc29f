// Package launches ties kernels to the matrix products and collectives that they carry out.
//
// Those are events of their own with the same time, and come after their kernels. An output
// that counts time once therefore holds each kernel back for a while.
package launches

import (
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// maxHeld is how many kernels may come between a kernel and the event that claims it.
const maxHeld = 1 << 12

// A Kernel is a copy of a kernel's event.
type Kernel struct {
	event.Event
	// Product is the gemm or the attention that launched it, if Product.Kind is not 0.
	Product       text.Product
	ProductTiming event.Timing

	packet event.Packet
	taken  bool
}

// A Window holds the latest kernels.
type Window struct {
	release func(*Kernel)
	// held is a ring, whose oldest kernel is at next once it is full.
	held []Kernel
	next int
}

// New returns a Window that calls release with each kernel that leaves it.
func New(release func(*Kernel)) *Window { return &Window{release: release} }

// Hold takes a kernel, and keeps no reference to e.
func (w *Window) Hold(e *event.Event) {
	if len(w.held) < maxHeld {
		w.held = append(w.held, Kernel{taken: true})
	}
	k := &w.held[w.next]
	w.next = (w.next + 1) % maxHeld
	w.leave(k)
	*k = Kernel{Event: *e}
	if e.Packet != nil {
		k.packet = *e.Packet
	}
}

func (w *Window) leave(k *Kernel) {
	if !k.taken {
		w.release(k.take())
	}
}

func (k *Kernel) take() *Kernel {
	if k.taken = true; k.Packet != nil {
		k.Packet = &k.packet
	}
	return k
}

// back returns the kernel that came n before the latest.
func (w *Window) back(n int) *Kernel { return &w.held[(w.next-1-n+maxHeld)%maxHeld] }

// find returns how far back the kernel with e's Launch is, or -1.
func (w *Window) find(e *event.Event) int {
	if e.Launch == 0 || e.Process == nil {
		return -1
	}
	for n := range w.held {
		if k := w.back(n); k.Launch == e.Launch && k.Process != nil && k.Process.ID == e.Process.ID {
			return n
		}
	}
	return -1
}

// Take removes the kernel that carried a collective, if it is held. The result is valid until the
// next Hold. Where an earlier collective has taken the kernel, this one is fused with it.
func (w *Window) Take(collective *event.Event) (k *Kernel, fused bool) {
	n := w.find(collective)
	if n < 0 {
		return nil, false
	}
	if k = w.back(n); k.taken {
		return nil, true
	}
	return k.take(), false
}

// Claim marks the kernels of a gemm or an attention: its first, and the next ones of the same thread.
func (w *Window) Claim(product *event.Event) {
	missing := max(product.Count.Value, 1)
	for n := w.find(product); n >= 0 && missing > 0; n-- {
		if k := w.back(n); k.mayBelongTo(product) {
			k.Product, k.ProductTiming = text.ProductOf(product), product.Span.Timing
			missing--
		}
	}
}

func (k *Kernel) mayBelongTo(product *event.Event) bool {
	if k.Process == nil || k.Process.ID != product.Process.ID || k.Launch < product.Launch || k.Replayed {
		return false
	}
	// The call's end keeps later kernels from standing in for those that a cut has left out.
	during := !product.HostDuration.OK || k.Time <= product.Time+product.HostDuration.Value
	return k.Launch == product.Launch || k.TID == product.TID && during
}

// Flush releases all the kernels.
func (w *Window) Flush() {
	for n := len(w.held) - 1; n >= 0; n-- {
		w.leave(w.back(n))
	}
}
