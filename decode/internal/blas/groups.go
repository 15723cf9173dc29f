package blas

import (
	"fmt"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A listing is a grouped product whose groups are being read.
type listing struct {
	*product
	groups []event.Shape
	// trans is what the groups so far have in common.
	trans string
	read  int
}

func (d *Decoder) beginListing(h job.Hit) {
	p := d.newProduct(h, &event.GEMM{DataType: typeName(h.Optional(record.GEMMType))})
	if h.OrZero(record.GroupsLeft) == 0 {
		d.await(h, p)
		return
	}
	d.listings[h.On.ID] = &listing{product: p}
}

// group takes a GEMMGroup. The call is awaited only after the last, which would otherwise pass for its next call.
func (d *Decoder) group(h job.Hit) {
	l := d.listings[h.On.ID]
	if l == nil {
		return
	}
	if s := shape(h); s.OK {
		l.groups = append(l.groups, s.Value)
	}
	if trans := transposes(h); l.read == 0 {
		l.trans = trans
	} else if trans != l.trans {
		l.trans = ""
	}
	more := h.OrZero(record.GroupsLeft) > 0
	if l.read++; more && l.read < record.MaxGroups {
		return
	}
	if !more && len(l.groups) == l.read {
		l.Event.GEMM.Groups, l.Event.GEMM.Trans = l.groups, l.trans
	} else {
		d.process.Note(record.NoteInfo{
			Code:    "gemm_groups",
			Message: fmt.Sprintf("some grouped products have no shapes: they have more than %d groups, or invalid ones", record.MaxGroups),
		})
	}
	delete(d.listings, h.On.ID)
	d.await(h, l.product)
}
