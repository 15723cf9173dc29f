package stall

import (
	"math/rand/v2"
	"testing"
)

// A tape is the plain way to measure a union: a flag for each nanosecond.
type tape []bool

func (t tape) add(start, end int64) {
	for i := start; i < end; i++ {
		t[i] = true
	}
}

func (t tape) within(start, end int64) (covered int64) {
	for _, set := range t[start:end] {
		if set {
			covered++
		}
	}
	return covered
}

func TestUnionIsExactInAnyOrder(t *testing.T) {
	const length = 20_000
	random := rand.New(rand.NewPCG(1, 2))
	var u Union
	truth := make(tape, length+100)
	for range 1500 {
		start := random.Int64N(length)
		end := start + random.Int64N(30)
		u.Add(start, end)
		truth.add(start, end)
		from := random.Int64N(length)
		if got, want := u.Within(from, from+100), truth.within(from, from+100); got != want {
			t.Fatalf("%d covered after %d, want %d", got, from, want)
		}
	}
	if want := truth.within(0, int64(len(truth))); u.Total() != want || !u.Exact() {
		t.Errorf("total %d, want %d; exact: %t", u.Total(), want, u.Exact())
	}
}

func TestUnionStaysSmallAndSaysWhenItIsLow(t *testing.T) {
	const spans, period = 500_000, 10
	var u Union
	truth := make(tape, spans*period)
	for start := int64(0); start < spans*period; start += period {
		u.Add(start, start+3)
		truth.add(start, start+3)
	}
	if u.Total() != 3*spans || !u.Exact() || cap(u.blocks) > 4*exactBlocks {
		t.Fatalf("total %d in %d blocks; exact: %t", u.Total(), cap(u.blocks), u.Exact())
	}

	const start, end = 1_234_567, spans * period
	const tolerance = (end - start) / ageRatio
	if got, want := u.Within(start, end), truth.within(start, end); got > want || got < want-tolerance {
		t.Errorf("%d covered, want at most %d and not far below", got, want)
	}
	u.Add(start, end)
	truth.add(start, end)
	if want := truth.within(0, end); u.Total() > want || u.Total() < want-tolerance || u.Exact() {
		t.Errorf("total %d, want at most %d and not far below; exact: %t", u.Total(), want, u.Exact())
	}
}
