package inspector

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gtrace/gtrace/export/internal/jsonl"
	"github.com/gtrace/gtrace/internal/event"
)

const (
	// idLength is what Inspector's buffer leaves of a hash with its 0x: 14 digits.
	idLength      = 16
	unknownNumber = "-1"
)

// An encoder writes a record with Inspector's keys, in Inspector's order.
//
// A null or a missing key stops Inspector's example script. So what is not known keeps its type, with a
// value that no true record has: unknownNumber, or 0 for a size and a bandwidth.
type encoder struct {
	text []byte
	// prefix starts the keys that differ between collectives and transfers.
	prefix  string
	reports []report
	orders  []order
}

// A report is NCCL telling its plugin that a channel has started or stopped.
type report struct {
	time    int64
	channel int
	isStop  bool
}

// An order has the places of one channel's callbacks among those of its collective.
type order struct{ start, record, stop uint64 }

// line returns text that is valid until the next call.
func (enc *encoder) line(r *record) []byte {
	enc.text, enc.prefix = append(enc.text[:0], '{'), "coll"
	if r.isTransfer() {
		enc.prefix = "p2p"
	}
	enc.header(&r.comm)
	enc.metadata(r)
	enc.performance(r)
	enc.text = append(enc.text, "}\n"...)
	return enc.text
}

func (enc *encoder) header(c *event.Communicator) {
	enc.key("header").add("{")
	if enc.key("id"); c.Hash.OK {
		start := len(enc.add(`"`).text)
		enc.text = strconv.AppendUint(enc.add("0x").text, c.Hash.Value, 16)
		enc.text = append(enc.text[:min(len(enc.text), start+idLength)], '"')
	} else {
		enc.string("unknown")
	}
	enc.key("comm_name").string(cmp.Or(c.Name, "unknown"))
	enc.key("rank").optionalInt(c.Rank)
	enc.key("n_ranks").optionalInt(c.Ranks)
	enc.key("nnodes").optionalInt(c.Nodes)
	enc.add("}")
}

func (enc *encoder) metadata(r *record) {
	enc.key("metadata").add("{")
	enc.key("inspector_output_format_version").string("v4.0")
	enc.key("git_rev").string("gtrace")
	enc.key("rec_mechanism").string(r.mechanism)
	enc.key("dump_timestamp_us").microseconds(r.completed)
	enc.key("hostname").string(r.process.Host)
	enc.key("pid").optionalInt(event.Some(r.process.PID))
	enc.add("}")
}

func (enc *encoder) performance(r *record) {
	enc.ownKey("_perf").add("{")
	enc.ownKey("").string(r.name)
	enc.ownKey("_sn").number(r.number)
	if r.isTransfer() {
		enc.ownKey("_peer").optionalInt(r.peer)
	}
	enc.ownKey("_msg_size_bytes").uint(r.bytes.Value)
	enc.ownKey("_exec_time_us").microseconds(r.duration)
	enc.ownKey("_timing_source").string("kernel_gpu")
	enc.ownKey("_algobw_gbs").rate(r.algorithm.Value)
	enc.ownKey("_busbw_gbs").rate(r.bus.Value)
	if r.channels != nil {
		// Inspector counts a transfer's callbacks on from the transfer's own number.
		var before uint64
		if r.isTransfer() {
			before = r.number.Value
		}
		enc.traceOrder(r.channels.Channels, before)
		enc.traceTimes(r.channels)
	}
	enc.add("}")
}

func (enc *encoder) traceOrder(channels []event.Channel, before uint64) {
	enc.key("event_trace_sn").add("{")
	enc.ownKey("_start_sn").uint(before + 1)
	enc.ownKey("_stop_sn").uint(before + 2)
	enc.key("kernel_events").add("[")
	for i, o := range enc.order(channels, before+3) {
		enc.openChannel(channels[i].ID)
		enc.key("kernel_start_sn").uint(o.start)
		enc.key("kernel_stop_sn").uint(o.stop)
		enc.key("kernel_record_sn").uint(o.record)
		enc.add("}")
	}
	enc.add("]}")
}

// order numbers the callbacks from next on. NCCL records a channel's stop time and at once stops its event.
func (enc *encoder) order(channels []event.Channel, next uint64) []order {
	enc.reports, enc.orders = enc.reports[:0], enc.orders[:0]
	for i, c := range channels {
		enc.reports = append(enc.reports, report{c.StartSeen, i, false}, report{max(c.StopSeen, c.StartSeen), i, true})
		enc.orders = append(enc.orders, order{})
	}
	slices.SortStableFunc(enc.reports, func(a, b report) int { return cmp.Compare(a.time, b.time) })
	for _, r := range enc.reports {
		if o := &enc.orders[r.channel]; r.isStop {
			o.record, o.stop = next, next+1
			next += 2
		} else {
			o.start = next
			next++
		}
	}
	return enc.orders
}

// traceTimes gives one time to callbacks that NCCL makes in a row, since the agent reads the clock once for them.
func (enc *encoder) traceTimes(t *event.ChannelTimes) {
	enc.key("event_trace_ts").add("{")
	enc.ownKey("_start_ts").microseconds(t.Planned)
	enc.ownKey("_stop_ts").microseconds(t.Planned)
	enc.key("kernel_events").add("[")
	for _, c := range t.Channels {
		enc.openChannel(c.ID)
		enc.key("kernel_start_ts").microseconds(c.StartSeen)
		enc.key("kernel_stop_ts").microseconds(c.StopSeen)
		enc.key("kernel_record_ts").microseconds(c.StopSeen)
		enc.add("}")
	}
	enc.add("]}")
}

func (enc *encoder) openChannel(id int) {
	enc.separate().add("{").key("channel_id").optionalInt(event.Some(id))
}

func (enc *encoder) add(s string) *encoder {
	enc.text = append(enc.text, s...)
	return enc
}

func (enc *encoder) separate() *encoder {
	if last := enc.text[len(enc.text)-1]; last != '{' && last != '[' {
		enc.add(",")
	}
	return enc
}

func (enc *encoder) key(name string) *encoder { return enc.separate().add(`"`).add(name).add(`":`) }

func (enc *encoder) ownKey(suffix string) *encoder {
	return enc.separate().add(`"`).add(enc.prefix).add(suffix).add(`":`)
}

func (enc *encoder) string(s string) { enc.text = jsonl.AppendString(enc.text, s) }

func (enc *encoder) uint(v uint64) { enc.text = strconv.AppendUint(enc.text, v, 10) }

func (enc *encoder) microseconds(ns int64) { enc.uint(uint64(max(ns, 0) / microsecond)) }

func (enc *encoder) number(v event.Optional[uint64]) {
	if v.OK {
		enc.uint(v.Value)
	} else {
		enc.add(unknownNumber)
	}
}

func (enc *encoder) optionalInt(v event.Optional[int]) {
	if v.OK {
		enc.text = strconv.AppendInt(enc.text, int64(v.Value), 10)
	} else {
		enc.add(unknownNumber)
	}
}

func (enc *encoder) rate(v float64) { enc.text = strconv.AppendFloat(enc.text, v, 'f', 6, 64) }
