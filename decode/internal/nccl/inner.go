package nccl

import (
	"strings"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// isInner reports whether a call is one that RCCL has made to itself, for a call of the job's that
// already has its event.
func (d *Decoder) isInner(h job.Hit) bool {
	switch h.Kind() {
	case record.Collective:
		_, mayBe := h.Get(record.CollectiveMayBeInner)
		return mayBe && inRCCL(d.process.Address(h, record.CollectiveCaller))
	case record.GroupStart:
		if inRCCL(d.process.Address(h, record.GroupCaller)) {
			d.innerGroups.Put(h.On.ID, d.innerGroups[h.On.ID]+1)
			return true
		}
	case record.GroupEnd:
		// It may be a tail call, whose caller looks like the job.
		if d.innerGroups[h.On.ID] > 0 {
			d.innerGroups[h.On.ID]--
			return true
		}
	}
	return false
}

// inRCCL allows for the functions of MSCCL, a part of RCCL, whose symbols do not say nccl.
func inRCCL(a *job.Address) bool {
	return a.InNCCL() || a != nil && strings.HasPrefix(a.File(), "librccl")
}
