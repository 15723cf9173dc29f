package decode

import (
	"maps"
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// enterProduct begins a call of a function that may call others.
func (s *script) enterProduct(kind record.Kind, fields record.Fields) {
	s.now += tick
	s.write(record.DefineCall, uint16(kind), record.Fields{record.CallFlags: record.CallReturns | record.CallNests}, "gemm")
	s.write(kind, uint16(kind), fields, "")
}

func (s *script) productReturns(kind record.Kind) {
	s.now += tick
	s.write(record.Return, uint16(kind), record.Fields{record.ReturnStatus: 0}, "")
}

func (s *script) group(left uint64) {
	fields := maps.Clone(someProduct)
	fields[record.GroupsLeft] = left
	s.write(record.GEMMGroup, uint16(record.GroupedGEMM), fields, "")
}

var someProduct = record.Fields{record.GEMMIntSize: 4, record.GEMMBatch: 1, record.GEMMM: 2, record.GEMMN: 3, record.GEMMK: 4}

func onlyOne(t *testing.T, all events, kind event.Kind) Event {
	t.Helper()
	found := all.of(kind)
	if len(found) != 1 {
		t.Fatalf("%d %v events, want 1: %+v", len(found), kind, found)
	}
	return found[0]
}

func TestProductHasTheWeakestTimingOfItsKernels(t *testing.T) {
	for _, waitForBoth := range []bool{true, false} {
		s := newScript(t, record.ProcessInfo{})
		s.enterProduct(record.GEMM, someProduct)
		start := s.launch(streamA)
		s.launch(streamB)
		s.productReturns(record.GEMM)
		s.sync(streamA)
		var want event.Span
		if waitForBoth {
			want = event.Span{Timing: event.Bound, Start: start, Duration: s.sync(streamB) - start, Batch: 2}
		}
		if e := onlyOne(t, s.decoded(), event.KindGEMM); e.Span != want || e.Count != event.Some[uint64](2) || e.Stream != "0x10" {
			t.Errorf("got %+v, want 2 kernels from stream 0x10 and the span %+v", e, want)
		}
	}
}

func TestLossLeavesAProductItsShapeAndNoSpan(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.enterProduct(record.GEMM, someProduct)
	s.launch(streamA)
	s.lose(1)
	s.launch(streamA)
	s.sync(streamA)
	all := s.decoded()
	if e := onlyOne(t, all, event.KindGEMM); !e.GEMM.Shape.OK || e.Count.OK || e.Span.Timing != event.Untimed {
		t.Errorf("got %+v", e)
	}
	if after := all.of(event.KindKernel)[1]; after.NamedBy == event.ByGEMM {
		t.Errorf("the kernel after the loss is named %q", after.Name)
	}
}

func TestLossAmongGroupsLeavesNoneOfThem(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.enterProduct(record.GroupedGEMM, record.Fields{record.GroupsLeft: 3})
	s.group(2)
	s.lose(1)
	s.group(0)
	s.productReturns(record.GroupedGEMM)
	if e := onlyOne(t, s.decoded(), event.KindGEMM); len(e.GEMM.Groups) > 0 {
		t.Errorf("got the groups %v", e.GEMM.Groups)
	}
}

func TestGroupedProductInsideAnotherCountsOnce(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.enterProduct(record.GEMM, someProduct)
	s.enterProduct(record.GroupedGEMM, record.Fields{record.GroupsLeft: 1})
	s.group(0)
	s.launch(streamA)
	s.productReturns(record.GroupedGEMM)
	s.productReturns(record.GEMM)
	if e := onlyOne(t, s.decoded(), event.KindGEMM); !e.GEMM.Shape.OK || e.Count != event.Some[uint64](1) {
		t.Errorf("got %+v", e)
	}
}

func TestWithoutReturnsAProductTakesNoKernels(t *testing.T) {
	s := newScript(t, record.ProcessInfo{NoReturns: true})
	const inCuBLAS = 0x7000
	s.write(record.DefineAddress, 0, record.Fields{record.AddressValue: inCuBLAS}, "libcublas.so.12\x00")
	s.enterProduct(record.GEMM, someProduct)
	s.enterProduct(record.Matmul, record.Fields{record.MathCaller: inCuBLAS})
	s.launch(streamA)
	all := s.decoded()
	if e := onlyOne(t, all, event.KindGEMM); !e.GEMM.Shape.OK || e.Launch != 0 || e.Count.OK || !slices.Contains(all.notes(), "gemm_without_return") {
		t.Errorf("got %+v and the notes %v", e, all.notes())
	}
}

var someAttention = record.Fields{
	record.AttentionPass: record.PassBackward, record.AttentionMaxHeadSize: 64,
	record.AttentionBatch: 2, record.AttentionQueryLength: 100, record.AttentionKeyLength: 300,
	record.AttentionHeads: 8, record.AttentionHeadSize: 40, record.AttentionKeyHeads: 4, record.AttentionHeadsPerKeyHead: 2,
	record.AttentionRoundedQueryLength: 128, record.AttentionRoundedKeyLength: 384,
}

func (s *script) launchAttention() {
	s.hit(record.Launch, record.Fields{record.LaunchStream: streamA, record.LaunchGridX: 1, record.LaunchGridY: 2, record.LaunchGridZ: 8})
}

func TestAttentionIsLeftOutIfAnyMemberIsMisread(t *testing.T) {
	decoded := func(fields record.Fields) events {
		s := newScript(t, record.ProcessInfo{})
		s.hit(record.Attention, fields)
		for range 4 {
			s.launchAttention()
		}
		return s.decoded()
	}
	if e := onlyOne(t, decoded(someAttention), event.KindAttention); e.Count != event.Some[uint64](3) {
		t.Errorf("got %+v, want 3 kernels", e)
	}
	for f := range someAttention {
		if f < record.AttentionBatch {
			continue
		}
		misread := maps.Clone(someAttention)
		misread[f] += 128
		if all := decoded(misread); len(all.of(event.KindAttention)) > 0 || !slices.Contains(all.notes(), "attention_layout") {
			t.Errorf("field %d: got %+v and the notes %v", f, all.of(event.KindAttention), all.notes())
		}
	}
}

func TestLossLeavesAnAttentionNoSpan(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.hit(record.Attention, someAttention)
	s.launchAttention()
	s.lose(1)
	s.launchAttention()
	s.launchAttention()
	s.sync(streamA)
	if e := onlyOne(t, s.decoded(), event.KindAttention); e.Count.OK || e.Span.Timing != event.Untimed {
		t.Errorf("got %+v", e)
	}
}
