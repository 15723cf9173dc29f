package perfetto

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/event"
)

type channelKey struct {
	comm commKey
	id   int
}

// drawChannels overwrites the encoder's arguments. Its slices have no category, so that a query for
// collectives does not count them again.
func (w *Writer) drawChannels(p *process, key commKey, c *communicator, e *event.Event) {
	a := &w.enc.args
	for _, channel := range e.Collective.Timed.Channels {
		row, isNew := w.channels.get(channelKey{key, channel.ID})
		if isNew {
			// The UI sorts rows by name.
			*row = flatRow{name: joinName(c.row.name, fmt.Sprintf("channel %02d", channel.ID)), parent: p.uuid}
		}
		a.reset()
		a.extra("channel", annotationInt, uint64(channel.ID))
		if e.Launch != 0 {
			a.Uint(event.KeyLaunch, e.Launch)
		}
		if seq := e.Collective.Seq; seq.OK {
			a.Uint(event.KeySeq, seq.Value)
		}
		if peer := e.Collective.Peer; peer.OK {
			a.Int(event.KeyPeer, int64(peer.Value))
		}
		p.slices++
		row.draw(w.enc, &slice{start: channel.Start, end: channel.Start + channel.Duration, name: nameOf(e)})
		w.drewChannels = true
	}
}

// Remarks says, after Close, what was asked for and is not in the trace.
func (w *Writer) Remarks() []string {
	if !w.Channels || w.drewChannels {
		return nil
	}
	return []string{"no channel has a track, since NCCL timed none: " +
		"on NCCL 2.27 to 2.30, start the job with gtrace --inject -- COMMAND, or with the variables of gtrace agent install DIR"}
}
