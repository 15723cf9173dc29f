package event

import "math"

// A Visitor receives the fields of an event. One key always comes through the same method.
type Visitor interface {
	Int(Key, int64)
	Uint(Key, uint64)
	// Float receives only finite values.
	Float(Key, float64)
	// Hex receives a number that the outputs show as the string that Key.AppendHex gives.
	Hex(Key, uint64)
	// String may receive any bytes.
	String(Key, string)
	// Bool receives only true.
	Bool(Key, bool)
	Dims(Key, [3]uint32)
	// Strings must not keep the slice.
	Strings(Key, []string)
}

// Visit lists the fields of e that are known, each once and in the order of their keys.
// It allocates only for the groups of a product.
func Visit(e *Event, v Visitor) {
	f := fields{v}
	f.text(KeyKind, e.Kind.String())
	f.text(KeyName, e.Name)
	f.Int(KeyTime, e.Time)
	f.origin(e)
	f.optionalInt64(KeyHostDuration, e.HostDuration)
	f.flag(KeyUnfinished, e.Unfinished)
	f.flag(KeySampled, e.Sampled)
	f.flag(KeyCaptured, e.Captured)
	f.flag(KeyReplayed, e.Replayed)
	f.id(KeyGraphNode, e.GraphNode)
	f.optionalInt64(KeyStatus, e.Status)
	f.span(&e.Span)
	f.optionalInt64(KeyLaunchDelay, e.LaunchDelay())
	f.id(KeyLaunch, e.Launch)
	f.optionalUint(KeyBytes, e.Bytes)
	f.text(KeyDirection, e.Direction)
	if e.Address.OK {
		f.Hex(KeyAddress, e.Address.Value)
	}
	f.text(KeyFrom, e.From)
	f.text(KeyTo, e.To)
	f.dims(KeyGrid, e.Grid)
	f.dims(KeyBlock, e.Block)
	f.text(KeyNamedBy, e.NamedBy)
	f.amd(e)
	if e.Comm != nil {
		f.communicator(e.Comm)
	}
	if e.Collective != nil {
		f.collective(e)
	} else {
		f.optionalUint(KeyCount, e.Count)
		f.math(e)
	}
	f.flag(KeyContentsUnknown, e.Kind == KindGraph && !e.Count.OK)
	if c := e.Collection; c != nil {
		f.optionalInt(KeyGeneration, c.Generation)
		f.optionalUint(KeyCollected, c.Collected)
		f.optionalUint(KeyUncollectable, c.Uncollectable)
	}
	if e.State != nil {
		f.state(e.State)
	}
	if e.Kind == KindCounter && !math.IsNaN(e.Value) && !math.IsInf(e.Value, 0) {
		f.Float(KeyValue, e.Value)
	}
	f.text(KeyUnit, e.Unit)
	f.text(KeyMessage, e.Message)
	f.text(KeyCure, e.Cure)
	if e.Cost != nil {
		f.Uint(KeyProbeHits, e.Cost.Hits)
		f.optionalInt64(KeyProbeCost, e.Cost.Nanoseconds)
	}
	if len(e.Stack) > 0 {
		f.Strings(KeyStack, e.Stack)
		f.flag(KeyBorrowed, e.Borrowed)
	}
}

// Bandwidth returns a collective's algorithm and bus bandwidth in GB/s, by the formulas of NCCL's
// Inspector. They are known only for a span from the GPU's own clock.
func (e *Event) Bandwidth() (algorithm, bus Optional[float64]) {
	if e.Kind != KindCollective || e.Span.Timing != Device || e.Span.Duration <= 0 || !e.Bytes.OK {
		return algorithm, bus
	}
	rate := float64(e.Bytes.Value) / float64(e.Span.Duration)
	var n float64
	if e.Comm != nil && e.Comm.Ranks.OK {
		n = float64(e.Comm.Ranks.Value)
	}
	switch e.Name {
	case "AllReduce":
		if n > 0 {
			return Some(rate), Some(rate * 2 * (n - 1) / n)
		}
		return Some(rate), bus
	case "AllGather", "ReduceScatter":
		// Bytes is one rank's share.
		if n > 0 {
			return Some(rate * n), Some(rate * (n - 1))
		}
	case "Broadcast", "Reduce", "Send", "Recv":
		return Some(rate), Some(rate)
	}
	return algorithm, bus
}

// fields passes on to a Visitor the values that are known.
type fields struct{ Visitor }

func (f fields) origin(e *Event) {
	p := e.Process
	if p != nil {
		f.text(KeyHost, p.ID.Host)
		if p.ID.PID != 0 {
			f.Int(KeyPID, int64(p.ID.PID))
		}
	} else {
		f.text(KeyHost, e.Host)
	}
	if e.TID != 0 {
		f.Int(KeyTID, int64(e.TID))
	}
	f.text(KeyThread, e.Thread)
	if p != nil {
		f.optionalInt(KeyWorldRank, p.WorldRank)
		if e.Kind == KindProcess {
			f.text(KeyCommand, p.Command)
		}
	}
	f.text(KeyGPU, e.GPU)
	f.text(KeyVGPU, e.VGPU)
	f.text(KeyStream, e.Stream)
}

func (f fields) span(s *Span) {
	if s.Timing == Untimed {
		return
	}
	f.Int(KeyStart, s.Start)
	f.Int(KeyDuration, s.Duration)
	f.String(KeyTiming, s.Timing.String())
	if s.Timing == Observed {
		f.Int(KeyError, s.Error)
	}
	f.id(KeyBatch, s.Batch)
}

func (f fields) communicator(c *Communicator) {
	if c.Hash.OK {
		f.Hex(KeyComm, c.Hash.Value)
	}
	if c.Handle != 0 {
		f.Hex(KeyCommHandle, c.Handle)
	}
	f.text(KeyCommName, c.Name)
	f.optionalInt(KeyRank, c.Rank)
	f.optionalInt(KeyRanks, c.Ranks)
	f.optionalInt(KeyNodes, c.Nodes)
	f.optionalInt(KeyDevice, c.Device)
}

func (f fields) collective(e *Event) {
	c := e.Collective
	f.optionalUint(KeySeq, c.Seq)
	f.optionalUint(KeyCount, c.Count)
	f.text(KeyDataType, c.DataType)
	f.text(KeyOp, c.Op)
	f.optionalInt(KeyPeer, c.Peer)
	f.optionalInt(KeyRoot, c.Root)
	f.text(KeyAlgo, c.Algo)
	f.text(KeyProto, c.Proto)
	f.optionalInt(KeyChannels, c.Channels)
	f.text(KeyKernel, c.Kernel)
	f.id(KeyGroup, c.Group)
	if c.Match != 0 {
		f.Hex(KeyMatch, c.Match)
		f.flag(KeyMatchInferred, c.Inferred)
	}
	algorithm, bus := e.Bandwidth()
	if algorithm.OK {
		f.Float(KeyAlgBandwidth, algorithm.Value)
	}
	if bus.OK {
		f.Float(KeyBusBandwidth, bus.Value)
	}
}

func (f fields) text(k Key, v string) {
	if v != "" {
		f.String(k, v)
	}
}

func (f fields) flag(k Key, v bool) {
	if v {
		f.Bool(k, true)
	}
}

// id passes on a number that counts from 1.
func (f fields) id(k Key, v uint64) {
	if v != 0 {
		f.Uint(k, v)
	}
}

func (f fields) dims(k Key, v [3]uint32) {
	if v != [3]uint32{} {
		f.Dims(k, v)
	}
}

func (f fields) optionalInt(k Key, v Optional[int]) {
	if v.OK {
		f.Int(k, int64(v.Value))
	}
}

func (f fields) optionalInt64(k Key, v Optional[int64]) {
	if v.OK {
		f.Int(k, v.Value)
	}
}

func (f fields) optionalUint(k Key, v Optional[uint64]) {
	if v.OK {
		f.Uint(k, v.Value)
	}
}
