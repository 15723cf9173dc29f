package text

import (
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestExamples(t *testing.T) {
	for _, test := range [][2]string{
		{Valid("a\x1b[0m\n\x7f\xffé\ufffd"), `a\x1b[0m\x0a\x7f\xff` + "é\ufffd"},
		{Terminal("\u009b\u202eé\x00"), `\u009b\u202eé\x00`},
		{Truncate("abcdef", 6), "abcdef"},
		{Truncate("abcdef", 4), "abc…"},
		{Truncate("日本語", 4), "日…"},
		{strings.Join(Wrap("aa bb cc dddddddd", 5), "|"), "aa bb|cc|dddd…"},
		{ShortKernel("void at::native::(anonymous namespace)::fill<4, at::native::Add<float> >(int, void (*)(int))"), "at::native::fill<4, Add<float> >"},
		{ShortKernel("k<a::f()::{lambda()#1}>(int)"), "k<f()::{lambda()#1}>"},
		{ShortKernel("libtorch.so+0x1f0"), "libtorch.so+0x1f0"},
		{ShortKernel("step (train.py:3)"), "step (train.py:3)"},
		{Count(999), "999"},
		{Count(1234567), "1,234,567"},
		{Plural(1, "rank"), "1 rank"},
		{Plural(2, "process"), "2 processes"},
		{Plural(2, "copy"), "2 copies"},
		{Plural(2, "replay"), "2 replays"},
		{Size(1023), "1023 B"},
		{Size(1<<20 - 1), "1.00 MiB"},
		{Size(math.MaxUint64), "16.0 EiB"},
		{Duration(999), "999 ns"},
		{Duration(999_999), "1.00 ms"},
		{Duration(12_340_000_000), "12.3 s"},
		{Duration(245e9), "4m05s"},
		{Duration(7620e9), "2h07m"},
		{Percent(0), "0%"},
		{Percent(1e-6), "<0.1%"},
		{Percent(0.025), "2.5%"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}

func TestAnyBytesBecomeOneSafeLineThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "runes")
		width := rapid.IntRange(0, 30).Draw(t, "width")
		got := Truncate(Terminal(ShortKernel(name)), width)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, IsControl) || Width(got) > width {
			t.Fatalf("got %q", got)
		}
	})
}

func TestCleanTextIsNotCopied(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { Valid("größe<float>") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
