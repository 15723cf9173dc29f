//go:build linux

package poller

import (
	"encoding/binary"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/rocr"
)

const (
	// Signals beyond maxSignals still give their times, when the job sets or destroys them.
	maxSignals      = 1 << 14
	signalsPerRound = 64
)

// WatchSignal has a signal, which may be 0, recorded once its work is done. It is safe for
// concurrent use.
func (p *Process) WatchSignal(handle uint64) {
	if handle == 0 {
		return
	}
	p.signalMutex.Lock()
	defer p.signalMutex.Unlock()
	if len(p.signals) < maxSignals {
		p.signalUses++
		p.signals[handle] = p.signalUses
	}
}

// ForgetSignal says that a probe has recorded it. It is safe for concurrent use.
func (p *Process) ForgetSignal(handle uint64) {
	p.signalMutex.Lock()
	defer p.signalMutex.Unlock()
	delete(p.signals, handle)
}

// pollSignals reads some of the signals. A map's order is random, so each has its turn.
func (p *Process) pollSignals(limit int) {
	var uses []uint64
	p.spots = p.spots[:0]
	p.signalMutex.Lock()
	for handle, use := range p.signals {
		if len(uses) == limit {
			break
		}
		p.spots, uses = append(p.spots, spot{address: handle}), append(uses, use)
	}
	p.signalMutex.Unlock()

	began := kernel.Now()
	p.memory.read(p.spots, rocr.SignalSize)
	// A signal may have been used again unseen, and the decoder would give its times to the earlier use.
	if len(p.spots) == 0 || p.poller.programs.HasUntoldLoss(p.traced) {
		return
	}
	for i, s := range p.spots {
		if p.recordSignal(s, began) {
			p.signalMutex.Lock()
			if p.signals[s.address] == uses[i] {
				delete(p.signals, s.address)
			}
			p.signalMutex.Unlock()
		}
	}
}

// recordSignal reports whether there is no more to learn of a signal.
func (p *Process) recordSignal(s spot, began int64) bool {
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(s.data[offset:]) }
	if s.data == nil || word(rocr.SignalKind) != rocr.UserSignal {
		return true
	}
	return int64(word(rocr.SignalValue)) <= 0 && p.out.Offer(record.SignalState, p.traced.Handle, record.Fields{
		record.SignalHandle: s.address, record.SignalValue: word(rocr.SignalValue),
		record.SignalStart: word(rocr.SignalStart), record.SignalEnd: word(rocr.SignalEnd),
		record.SignalCopyStart: word(rocr.SignalCopyStart), record.SignalCopyEnd: word(rocr.SignalCopyEnd),
		record.SignalReadAfter: uint64(began),
	}, nil)
}
