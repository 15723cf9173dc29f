package event

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type visitFunc func(Key, any)

func (f visitFunc) Int(k Key, v int64)        { f(k, v) }
func (f visitFunc) Uint(k Key, v uint64)      { f(k, v) }
func (f visitFunc) Float(k Key, v float64)    { f(k, v) }
func (f visitFunc) Hex(k Key, v uint64)       { f(k, string(k.AppendHex(nil, v))) }
func (f visitFunc) String(k Key, v string)    { f(k, v) }
func (f visitFunc) Bool(k Key, v bool)        { f(k, v) }
func (f visitFunc) Dims(k Key, v [3]uint32)   { f(k, v) }
func (f visitFunc) Strings(k Key, v []string) { f(k, v) }

func TestUnknownFieldsAreAbsentAndKnownZerosAreNot(t *testing.T) {
	e := Event{
		Kind: KindCollective, Name: "Broadcast", Time: 5,
		Process:    &Process{Command: "python", WorldRank: Some(0)},
		Span:       Span{Start: 9, Error: 1},
		Comm:       &Communicator{Handle: 0xc0, Hash: Some[uint64](0xab)},
		Collective: &CollectiveCall{Seq: Some[uint64](0), Inferred: true},
	}
	got := map[string]any{}
	Visit(&e, visitFunc(func(k Key, v any) { got[k.String()] = v }))
	want := map[string]any{
		"kind": "collective", "name": "Broadcast", "ts_ns": int64(5), "world_rank": int64(0),
		"comm": "00000000000000ab", "comm_handle": "0xc0", "seq": uint64(0),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryKeyIsVisitedOnceAndInOrder(t *testing.T) {
	e := Event{
		Name: "AllReduce", Process: &Process{ID: ProcessID{Host: "h", PID: 1}, Command: "c", WorldRank: Some(0)},
		TID: 1, Thread: "t", VGPU: "1", GPU: "g", Stream: "s", Stack: []string{"f"},
		HostDuration: Some[int64](1), Unfinished: true, Captured: true, Replayed: true, GraphNode: 1, Status: Some[int64](1),
		Launch: 1, Bytes: Some[uint64](1), Direction: "d", Address: Some[uint64](1),
		Grid: [3]uint32{1}, Block: [3]uint32{1}, NamedBy: "stub",
		Comm: &Communicator{1, Some[uint64](1), "n", Some(0), Some(2), Some(1), Some(0)},
		Collective: &CollectiveCall{
			Some[uint64](0), Some[uint64](1), "float32", "sum", Some(0), Some(0), "Ring", "LL", Some(1), "k", 1, 1, true, nil,
		},
		From: "host", To: "g", Packet: &Packet{0, 0, [3]uint32{1}, Some[uint64](0), Some[uint64](0)}, CodeObject: "file:///k",
		Driver: &DriverEvent{
			Trigger: "t", Error: Some[int64](-1), Access: "read", Outcome: "o", Tracepoint: "t",
			StartUnseen: true, Boottime: Some[int64](0), Throttle: Some[uint64](0),
		},
		Activity: &Activity{"kernel", Some[uint64](1), Some[uint64](0), Some[uint64](0)},
		Sample:   &Sample{Some[uint64](0), Some[uint64](0), Some[uint64](0)},
		Borrowed: true, Sampled: true, Collection: &Collection{Some(0), Some[uint64](0), Some[uint64](0)},
		State: &State{
			true, Some(2), &CommState{Some(Counts{}), Some[uint64](0), 1, Some[uint64](0), Ending, true, true},
			&ThreadState{"sleeping", "read", InsideJob, "f", true, true}, &QueueState{Packets: []string{"k"}}, &DeadState{1, "e"},
		},
		Unit: "u", Message: "m", Cure: "c", Cost: &Cost{1, Some[int64](1)},
	}
	var all []Event
	for _, e.Kind = range []Kind{KindCollective, KindGraph, KindCounter, KindProcess} {
		all = append(all, e)
	}
	all = append(all,
		Event{Count: Some[uint64](1), GEMM: &GEMM{Some(Shape{}), []Shape{{}}, "float32", "NN", Some([3]int64{}), Some([3]int64{}), Some[int64](0)}},
		Event{Attention: &Attention{DataType: "float16", Backward: true, VariableLengths: true}})
	var seen [NumKeys]bool
	for _, e := range all {
		for _, timing := range []Timing{Observed, Device} {
			e.Span = Span{Timing: timing, Duration: 1, Batch: 1}
			next := Key(0)
			Visit(&e, visitFunc(func(k Key, _ any) {
				if k < next {
					t.Errorf("%v: %v is out of order", e.Kind, k)
				}
				seen[k], next = true, k+1
			}))
		}
	}
	for k := range NumKeys {
		if !seen[k] {
			t.Errorf("%v was never visited", k)
		}
	}
}

func TestBandwidth(t *testing.T) {
	type result = [2]Optional[float64]
	for _, test := range []struct {
		name   string
		timing Timing
		ranks  Optional[int]
		want   result
	}{
		{"AllReduce", Device, Some(4), result{Some(8.0), Some(12.0)}},
		{"AllReduce", Device, Optional[int]{}, result{Some(8.0)}},
		{"AllGather", Device, Some(4), result{Some(32.0), Some(24.0)}},
		{"ReduceScatter", Device, Optional[int]{}, result{}},
		{"Send", Device, Some(4), result{Some(8.0), Some(8.0)}},
		{"Unheard", Device, Some(4), result{}},
		{"AllReduce", Observed, Some(4), result{}},
		{"AllReduce", Bound, Some(4), result{}},
	} {
		e := Event{
			Kind: KindCollective, Name: test.name, Bytes: Some[uint64](8000),
			Span: Span{Timing: test.timing, Duration: 1000}, Comm: &Communicator{Ranks: test.ranks},
		}
		if algorithm, bus := e.Bandwidth(); (result{algorithm, bus}) != test.want {
			t.Errorf("%+v: got %v and %v", test, algorithm, bus)
		}
	}
}

func TestTFLOPS(t *testing.T) {
	microsecond := Span{Timing: Device, Duration: 1000}
	product := &GEMM{Shape: Some(Shape{2, 100, 50, 200})}
	for name, test := range map[string]struct {
		Event
		want Optional[float64]
	}{
		"product":  {Event{GEMM: product, Span: microsecond}, Some(4.0)},
		"groups":   {Event{GEMM: &GEMM{Groups: []Shape{{2, 100, 50, 200}, {1, 100, 100, 50}}}, Span: microsecond}, Some(5.0)},
		"forward":  {Event{Attention: &Attention{2, 100, 50, 5, 10, "", false, false}, Span: microsecond}, Some(2.0)},
		"backward": {Event{Attention: &Attention{2, 100, 50, 5, 10, "", true, false}, Span: microsecond}, Some(4.0)},
		"ragged":   {Event: Event{Attention: &Attention{2, 100, 50, 5, 10, "", false, true}, Span: microsecond}},
		"estimate": {Event: Event{GEMM: product, Span: Span{Timing: Observed, Duration: 1000}}},
		"failed":   {Event: Event{GEMM: product, Span: microsecond, Status: Some[int64](13)}},
		"no shape": {Event: Event{GEMM: &GEMM{}, Span: microsecond}},
	} {
		if got := test.TFLOPS(); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestManualNamesEveryKindAndField(t *testing.T) {
	manual, err := os.ReadFile("../../docs/formats.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range append(keyNames[:], kindNames[1:]...) {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/formats.md lacks %q", name)
		}
	}
}
