package blas

import (
	"time"

	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// longestPass allows for a first launch that has to compile its kernel, or waits for room in a full queue.
const longestPass = 10 * time.Minute

// A pass is a call of flash attention. No return is seen, but its kind says how many kernels it has.
type pass struct {
	*job.Whole
	kind uint64
	// expected and stream are set by the first kernel.
	expected uint64
	stream   *job.Stream
}

func (d *Decoder) beginPass(h job.Hit) {
	kind := h.OrZero(record.AttentionPass)
	a := &event.Attention{
		Batch: h.OrZero(record.AttentionBatch), Heads: h.OrZero(record.AttentionHeads), HeadSize: h.OrZero(record.AttentionHeadSize),
		QueryLength: h.OrZero(record.AttentionQueryLength), KeyLength: h.OrZero(record.AttentionKeyLength),
		DataType: typeName(h.Optional(record.AttentionType)), Backward: kind == record.PassBackward,
		VariableLengths: hasVariableLengths(h),
	}
	if !isConsistent(a, h) {
		d.noteAttentionLayout()
		return
	}
	name := "flash_fwd"
	if a.Backward {
		name = "flash_bwd"
	}
	e := d.process.NewEvent(event.KindAttention, name, h)
	e.Attention = a
	d.passes[h.On.ID] = &pass{Whole: d.process.NewWhole(e), kind: kind}
}

// hasVariableLengths reports whether the true lengths are in the GPU's memory. The shape then has only
// their limits, such as a cache's capacity.
func hasVariableLengths(h job.Hit) bool {
	return h.OrZero(record.AttentionOffsets)|h.OrZero(record.AttentionKeyOffsets)|
		h.OrZero(record.AttentionKeyLimits)|h.OrZero(record.AttentionMoreKeyLimits) != 0
}

// isConsistent compares a shape with the members that FlashAttention works out from it.
func isConsistent(a *event.Attention, h job.Hit) bool {
	const lengthUnit, headSizeUnit, widestHeadStep = 128, 8, 64
	rounded := func(length uint64) uint64 { return (length + lengthUnit - 1) / lengthUnit * lengthUnit }
	// The function is the first that is wide enough for the head.
	maxHeadSize := h.OrZero(record.AttentionMaxHeadSize)
	return min(a.Batch, a.Heads, a.HeadSize, a.QueryLength, a.KeyLength) > 0 &&
		a.Heads == h.OrZero(record.AttentionKeyHeads)*h.OrZero(record.AttentionHeadsPerKeyHead) &&
		rounded(a.QueryLength) == h.OrZero(record.AttentionRoundedQueryLength) &&
		rounded(a.KeyLength) == h.OrZero(record.AttentionRoundedKeyLength) &&
		a.HeadSize%headSizeUnit == 0 && a.HeadSize <= maxHeadSize && a.HeadSize+widestHeadStep > maxHeadSize
}

func (d *Decoder) continuePass(p *pass, l cuda.Launch) {
	if p.Kernels() == 0 {
		if p.expected, p.stream = p.kernelsByGrid(l.Kernel.Grid), l.Stream; p.expected == 0 {
			d.noteAttentionLayout()
		}
	}
	if p.expected == 0 || l.Stream != p.stream {
		d.giveUp(l.Thread.ID)
		return
	}
	if p.Add(l.Kernel); p.Kernels() == p.expected {
		delete(d.passes, l.Thread.ID)
		p.End(true)
	}
}

// kernelsByGrid returns how many kernels the pass has, or 0 if its first cannot have this grid.
func (p *pass) kernelsByGrid(grid [3]uint32) uint64 {
	a, y, z := p.Event.Attention, uint64(grid[1]), uint64(grid[2])
	unsplit := y == a.Batch && z == a.Heads
	switch {
	case unsplit && a.Backward:
		return 3 // dO times O, the gradients, and the conversion of dQ
	case unsplit:
		return 1
	case p.kind == record.PassSplitForward && y > 1 && z == a.Batch*a.Heads:
		return 2 // the splits, and their combination
	}
	return 0
}

func (d *Decoder) noteAttentionLayout() {
	d.process.Note(record.NoteInfo{
		Code:    "attention_layout",
		Message: "some passes of flash attention are shown only as kernels: their parameters are not laid out as gtrace knows them",
	})
}
