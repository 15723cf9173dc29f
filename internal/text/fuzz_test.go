package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzNames(f *testing.F) {
	f.Add("void at::k<__nv_hdl_wrapper_t<false, __nv_dl_tag<void (*)(), &(anonymous namespace)::mse, 2u>, int>>(int)", uint8(20))
	f.Add("forward (/opt/lib/python3.12/site-packages/torch/nn/größe.py:88)", uint8(7))
	f.Add("\x1b[2J\xff 長い\u0301", uint8(1))
	f.Fuzz(func(t *testing.T, s string, width uint8) {
		ParseFrame(s)
		for _, change := range []func(string) string{ShortKernel, ShortFrame, Place, WithoutEnvironment, Capitalized, Sentence} {
			change(s)
		}
		UserFrame([]string{s, s})
		safe := Terminal(s)
		if !utf8.ValidString(safe) || strings.ContainsFunc(safe, IsControl) {
			t.Errorf("a terminal would get %q", safe)
		}
		if cut := Truncate(safe, int(width)); Width(cut) > int(width) {
			t.Errorf("%q is wider than %d", cut, width)
		}
		Wrap(safe, int(width))
	})
}
