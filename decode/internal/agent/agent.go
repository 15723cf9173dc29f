// Package agent says what the records of gtrace's agent mean, and those of another NCCL profiler plugin.
package agent

import (
	"fmt"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/decode/internal/nccl"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A Decoder decodes one process's records.
type Decoder struct {
	process *job.Process
	plugin  plugin
	cupti   cupti
	// dropped is the last count of CUPTI's lost records, and reported its time.
	dropped  event.Optional[uint64]
	reported int64
}

// New returns a Decoder.
func New(process *job.Process, collectives *nccl.Decoder) *Decoder {
	return &Decoder{process: process, plugin: newPlugin(process, collectives.Plugin), cupti: newCUPTI(process)}
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	switch h.Kind() {
	case record.AgentState:
		d.state(h)
	case record.AgentTask:
		d.plugin.task(h)
	case record.AgentChannel:
		d.plugin.channel(h)
	case record.PluginStart:
		d.plugin.start(h)
	case record.PluginState:
		d.plugin.state(h)
	case record.AgentCall:
		d.cupti.call(h)
	case record.AgentMemset:
		d.cupti.memsetCall(h)
	case record.AgentWork:
		d.cupti.work(h)
	}
}

func (d *Decoder) state(h job.Hit) {
	if h.OrZero(record.StateCommunicators) > 0 {
		d.plugin.Listening()
	}
	if h.OrZero(record.StateDrifted) > 0 {
		d.process.Note(record.TimersOff)
	}
	status := h.OrZero(record.StateCUPTI)
	d.process.CUPTI = status == record.CUPTIOn
	if note, ok := whyNoCUPTI(status, h.OrZero(record.StateDetail)); ok {
		d.process.Note(note)
	}
	dropped := h.OrZero(record.StateDropped)
	if d.dropped.OK && dropped > d.dropped.Value {
		e := d.process.NewFact(event.KindLost, "CUPTI full", d.reported)
		e.Count, e.HostDuration = event.Some(dropped-d.dropped.Value), event.Some(h.Time()-d.reported)
		e.Message, e.Cure = "CUPTI had no room for the times of some work", "leave the job more memory, or trace it without the agent"
		d.process.Emit(e)
	}
	d.dropped, d.reported = event.Some(dropped), h.Time()
}

func whyNoCUPTI(status, detail uint64) (_ record.NoteInfo, ok bool) {
	note := func(code, why, cure string) (record.NoteInfo, bool) {
		return record.NoteInfo{Code: code, Message: "the agent cannot time kernels and copies, because " + why, Cure: cure}, true
	}
	switch status {
	case record.CUPTIMissing:
		return note("cupti_missing", "it found no libcupti", "install the CUPTI of the job's CUDA release (pip's nvidia-cuda-cupti) beside its libcudart or on its library path, and trace again")
	case record.CUPTIVersion:
		return note("cupti_version", fmt.Sprintf("it cannot read the records of CUPTI's API version %d", detail),
			"use CUDA 12 or 13, or a newer gtrace")
	case record.CUPTIOtherClient:
		return note("cupti_other_client", "another profiler has CUPTI", "run the job without torch.profiler, Nsight or the like")
	case record.CUPTIFailed:
		return note("cupti_failed", fmt.Sprintf("CUPTI failed with CUptiResult %d", detail),
			"check that the job's CUPTI supports its driver and GPU")
	}
	return record.NoteInfo{}, false
}

// Sweep lets go of what has waited too long.
func (d *Decoder) Sweep() {
	d.plugin.Sweep()
	d.cupti.sweep()
}

// Cancel forgets what a lost record could have changed. CUPTI's numbers stay good.
func (d *Decoder) Cancel() {
	d.plugin.cancel()
	d.process.ForgetCurrentCalls()
}

// Shed stops waiting for the times that will not be seen.
func (d *Decoder) Shed(groups record.Groups) {
	if groups.Has(record.Work) {
		d.cupti.giveUp()
		if d.process.CUPTI {
			d.process.Note(record.NoteInfo{
				Code: "cupti_shed",
				Message: "CUPTI's times are missing while the probes of kernels are shed, and for the work that was waiting for them then; " +
					"so are those of collectives whose channels NCCL does not time",
				Cure: "raise --max-overhead",
			})
		}
	}
	if groups.Has(record.Network) && d.plugin.isOther {
		d.plugin.cancel()
	}
}

// End emits what is pending.
func (d *Decoder) End() { d.plugin.End() }
