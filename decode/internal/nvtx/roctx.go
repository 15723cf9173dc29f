package nvtx

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// A roctxCall is a call that opens a range or sets a mark.
type roctxCall struct {
	kind    record.Kind
	library uint64
	// The name is known by its address and by its text, since a job may reuse a buffer.
	address uint64
	name    string
}

// forwarded reports whether a call is the thread's last one again, in roctx's other library.
func (d *Decoder) forwarded(h job.Hit) bool {
	library := h.OrZero(record.RangeDomain)
	if library != record.DomainROCTx && library != record.DomainROCTxSDK {
		return false
	}
	last, ok := d.previous[h.On.ID]
	delete(d.previous, h.On.ID)
	address, named := h.Get(record.RangeName)
	if !named {
		return false
	}
	if ok && last.library != library && last.kind == h.Kind() && last.address == address && last.name == string(h.Tail()) {
		return true
	}
	d.previous.Put(h.On.ID, roctxCall{h.Kind(), library, address, string(h.Tail())})
	return false
}
