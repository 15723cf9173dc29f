package perfetto

import (
	"bytes"
	"io"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

func onDevice(kind event.Kind, name string, at, start, end int64) event.Event {
	return timed(onStream(kind, name, at), event.Device, start, end, 0)
}

func node(name string, replay, start, end int64) event.Event {
	e := onDevice(event.KindKernel, name, replay, start, end)
	e.Replayed = true
	return e
}

func replay(at int64) event.Event {
	e := onStream(event.KindGraph, "replay", at)
	e.Count = event.Some[uint64](2)
	return e
}

func TestDeviceWorkKeepsItsTimesInAnyOrder(t *testing.T) {
	unseen := onDevice(event.KindCopy, "unseen", 70, 70, 75)
	unseen.TID = 0
	tr := load(t,
		timed(onStream(event.KindKernel, "a", 1), event.Bound, 1, 100, 1),
		onDevice(event.KindKernel, "late", 4, 40, 60), onDevice(event.KindKernel, "early", 2, 20, 45),
		onDevice(event.KindMemset, "memset", 5, 60, 62), unseen,
		timed(onStream(event.KindMemset, "b", 6), event.Bound, 6, 100, 1),
	)
	flight, early, late, memset := onGPU("1 kernel, 1 memset in flight", 1, 100), onGPU("early", 20, 45), onGPU("late", 40, 60), onGPU("memset", 60, 62)
	checkSlices(t, tr, flight, early, late, memset, onGPU("unseen", 70, 75),
		onMain("a", 1), onMain("early", 2), onMain("late", 4), onMain("memset", 5), onMain("b", 6))
	checkArrows(t, tr, arrow{onMain("a", 1), flight}, arrow{onMain("early", 2), early}, arrow{onMain("late", 4), late}, arrow{onMain("memset", 5), memset})
}

func TestNodesAreChainedToTheirReplay(t *testing.T) {
	aside := node("b", 10, 25, 40)
	aside.Stream = "id 7"
	tr := load(t, replay(10), replay(12), node("a", 10, 20, 30), aside, node("d", 12, 45, 48), node("c", 15, 50, 60), replay(15), replay(70))
	a, b, c := onGPU("a", 20, 30), drawn{rank0, "GPU stream id 7", "b", 25, 40}, onGPU("c", 50, 60)
	d := onGPU("d", 45, 48)
	checkSlices(t, tr, a, b, c, d, onMain("replay", 10), onMain("replay", 12), onMain("replay", 15), onMain("replay", 70), onGPU("1 graph not seen to end", 70, 70))
	checkArrows(t, tr, arrow{onMain("replay", 10), a}, arrow{a, b}, arrow{onMain("replay", 12), d}, arrow{onMain("replay", 15), c})
}

// timedByNCCL has an algorithm bandwidth of rate, and two channels.
func timedByNCCL(at, start, end int64, launch, rate uint64) event.Event {
	e := timed(allReduce(0, at, 0), event.Device, start, end, 0)
	e.Launch, e.Bytes, e.Comm.Handle = launch, event.Some(rate*uint64(end-start)), 0x10
	e.Collective.Timed = &event.ChannelTimes{Channels: []event.Channel{
		{ID: 0, Start: epoch + start, Duration: end - start}, {ID: 11, Start: epoch + start + 1, Duration: 5},
	}}
	if launch == 0 {
		e.Replayed, e.TID, e.Comm.Handle = true, 0, 0
	}
	return e
}

func TestBandwidthCountersSumWhatRunsTogether(t *testing.T) {
	type sample struct {
		track string
		time  int64
		value float64
	}
	var events []event.Event
	var samples []sample
	var slices []drawn
	row := onComm(0, "", 0, 0).Row
	for i := range int64(3 * minSteps) {
		at, launch := 1000*(i^1), uint64(i+1)
		events = append(events, onDevice(event.KindKernel, "nccl", at, at+5, at+95),
			timedByNCCL(at, at+60, at+90, launch, 8), timedByNCCL(at, at+10, at+40, launch, 2), timedByNCCL(at, at+30, at+60, launch, 4),
			timedByNCCL(at+190, at+200, at+210, 0, 6))
		for time, rate := range map[int64]float64{10: 2, 30: 6, 40: 4, 60: 8, 90: 0, 200: 6, 210: 0} {
			samples = append(samples, sample{row + " · algbw GB/s", at + time, rate}, sample{row + " · busbw GB/s", at + time, rate * 1.5})
		}
		slices = append(slices, onMain("nccl", at), onGPU("nccl", at+5, at+95), onMain("AllReduce", at), onMain("AllReduce", at), onMain("AllReduce", at))
		for _, s := range [][2]int64{{60, 90}, {10, 40}, {30, 60}, {200, 210}} {
			slices = append(slices, onComm(0, "AllReduce (device)", at+s[0], at+s[1]))
		}
	}
	tr := load(t, events...)
	checkSlices(t, tr, slices...)
	var got []sample
	for _, c := range tr.Counters() {
		if got = append(got, sample{c.Track, c.TS - epoch, c.Value}); c.Process != rank0 {
			t.Fatalf("%+v", c)
		}
	}
	checkSame(t, got, samples)
	if n := tr.Query(`select count(*) from counter_track`)[0].Int(0); n != 2 {
		t.Errorf("%d counters for one communicator", n)
	}
}

func TestChannelsHaveTracksOnRequest(t *testing.T) {
	var out bytes.Buffer
	w, without := New(&out), New(io.Discard)
	w.Channels, without.Channels = true, true
	for _, err := range []error{w.Write(new(timedByNCCL(1, 10, 40, 0, 1))), w.Close(), without.Write(new(allReduce(0, 1, 0))), without.Close()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	tr := traceproc.Load(t, out.Bytes())
	tr.CheckClean()
	whole := onComm(0, "AllReduce (device)", 10, 40)
	checkSlices(t, tr, whole, drawn{rank0, whole.Row + " · channel 00", "AllReduce", 10, 40}, drawn{rank0, whole.Row + " · channel 11", "AllReduce", 11, 16})
	if n := tr.Query(`select count(*) from slice where category = 'collective'`)[0].Int(0); n != 1 {
		t.Errorf("a query finds %d collectives", n)
	}
	if len(w.Remarks()) != 0 || len(without.Remarks()) != 1 {
		t.Errorf("remarks: %q with channels, %q without", w.Remarks(), without.Remarks())
	}
}
