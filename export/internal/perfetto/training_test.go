package perfetto

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	us = int64(time.Microsecond)
	ms = int64(time.Millisecond)

	stepTime      = 20 * ms
	buckets       = 6
	computeStream = "default"
	ncclStream    = "0x55d0c8a01e40"
)

var layerKernels = []string{
	"ampere_bf16_s16816gemm_bf16_256x128_ldg8_f2f_stages_32x3_tn",
	"at::native::vectorized_layer_norm_kernel<c10::BFloat16, float>",
	"pytorch_flash::flash_fwd_kernel<128, 64, 4>",
	"at::native::vectorized_elementwise_kernel<4, GeluCUDAKernelImpl>",
}

// A trainer makes the events of one rank of a data-parallel job, in the order of their completion.
type trainer struct {
	proc       *event.Process
	comm       *event.Communicator
	collective event.Timing
	random     *rand.Rand
	now        int64
	launches   uint64
	events     []event.Event
	// held is the work that the next wait will bound.
	held []event.Event
}

// training returns the events of a whole job whose collectives have the given timing.
func training(ranks, steps int, collective event.Timing) []event.Event {
	var trainers []*trainer
	for r := range ranks {
		trainers = append(trainers, &trainer{
			proc: &event.Process{
				ID:      event.ProcessID{Host: fmt.Sprintf("node%02d", r/4+1), PID: 48120 + 100*(r%4)},
				Command: "python", WorldRank: event.Some(r),
			},
			comm: &event.Communicator{
				Handle: 0x7f3a00000000, Hash: event.Some[uint64](0x9d2c41e07b55a3f8),
				Rank: event.Some(r), Ranks: event.Some(ranks),
			},
			collective: collective,
			random:     rand.New(rand.NewPCG(1, uint64(r))),
		})
	}
	var all []event.Event
	for step := range steps {
		for _, t := range slices.Backward(trainers) {
			t.step(step)
			all, t.events = append(all, t.events...), nil
		}
	}
	for _, t := range trainers {
		all = append(all, event.Event{
			Kind: event.KindProcess, Time: epoch - ms, HostDuration: event.Some(int64(steps)*stepTime + ms),
			Process: t.proc, Cost: &event.Cost{Hits: 2 * t.launches},
		})
	}
	return all
}

func (t *trainer) step(n int) {
	main, autograd := t.proc.ID.PID, t.proc.ID.PID+17
	start := epoch + int64(n)*stepTime
	t.now = start + t.random.Int64N(900*us)
	t.within(event.KindRange, fmt.Sprint("step ", n), main, func() {
		t.within(event.KindRange, "forward", main, func() {
			t.memory(11 << 30)
			for i := range 20 {
				t.launch(main, computeStream, layerKernels[i%len(layerKernels)])
			}
			t.memory(29 << 30)
		})
		t.within(event.KindRange, "backward", main, func() {
			for b := range buckets {
				for i := range 6 {
					t.launch(autograd, computeStream, layerKernels[i%len(layerKernels)])
				}
				t.allReduce(autograd, uint64(n*buckets+b))
				t.memory(int64(26-3*b) << 30)
			}
		})
		t.within(event.KindRange, "optimizer", main, func() {
			for range 4 {
				t.launch(main, computeStream, "at::native::multi_tensor_apply_kernel<FusedAdam>")
			}
		})
		t.within(event.KindWait, "cudaStreamSynchronize", main, func() { t.now = start + stepTime - 600*us })
		t.bound(uint64(n), t.now-20*us)
	})
}

func (t *trainer) call(kind event.Kind, name string, tid int) event.Event {
	t.now += 10 * us
	e := event.Event{Kind: kind, Name: name, Time: t.now, Process: t.proc, TID: tid, Thread: "python"}
	if tid != t.proc.ID.PID {
		e.Thread = "pt_autograd_0"
	}
	return e
}

func (t *trainer) within(kind event.Kind, name string, tid int, body func()) {
	e := t.call(kind, name, tid)
	body()
	t.now += 10 * us
	e.HostDuration = event.Some(t.now - e.Time)
	t.events = append(t.events, e)
}

func (t *trainer) memory(bytes int64) {
	t.events = append(t.events, event.Event{
		Kind: event.KindCounter, Name: "gpu_memory", Time: t.now, Process: t.proc, Value: float64(bytes), Unit: "bytes",
	})
}

func (t *trainer) launch(tid int, stream, name string) {
	t.now += 100*us + t.random.Int64N(200*us)
	t.launches++
	e := t.call(event.KindKernel, name, tid)
	e.Stream, e.Launch, e.NamedBy = stream, t.launches, "stub"
	e.Grid, e.Block = [3]uint32{1024, 8, 1}, [3]uint32{256, 1, 1}
	t.held = append(t.held, e)
}

func (t *trainer) allReduce(tid int, seq uint64) {
	const kernel = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL"
	t.within(event.KindGroup, "ncclGroup", tid, func() {
		e := t.call(event.KindCollective, "AllReduce", tid)
		t.launch(tid, ncclStream, kernel)
		e.Stream, e.Launch, e.Comm, e.Bytes = ncclStream, t.launches, t.comm, event.Some[uint64](25<<20)
		e.Collective = &event.CollectiveCall{
			Seq: event.Some(seq), Count: event.Some[uint64](25 << 19), DataType: "bfloat16", Op: "sum",
			Algo: "RING", Proto: "LL", Channels: event.Some(8), Kernel: kernel, Match: seq + 1,
		}
		t.held = append(t.held, e)
	})
}

func (t *trainer) bound(step uint64, end int64) {
	slices.SortStableFunc(t.held, func(a, b event.Event) int { return cmp.Compare(a.Stream, b.Stream) })
	var kernel event.Span
	for _, e := range t.held {
		e.Span = event.Span{Timing: event.Bound, Start: e.Time, Duration: end - e.Time, Batch: 2*step + 1}
		switch {
		case e.Kind == event.KindCollective:
			e.Span = kernel
		case e.Stream == ncclStream:
			e.Span.Batch++
			if t.collective == event.Observed {
				e.Span.Timing, e.Span.Error = event.Observed, 30*us
				e.Span.Start, e.Span.Duration = e.Time+400*us, 900*us
			}
			kernel = e.Span
		}
		t.events = append(t.events, e)
	}
	t.held = nil
}
