package text

import "testing"

func TestParseFrame(t *testing.T) {
	for s, want := range map[string]Frame{
		"Model.forward (/job/model.py:42)":    {"Model.forward", "/job/model.py", 42, true},
		"<module> (/my job (copy)/a:b.py:7)":  {"<module>", "/my job (copy)/a:b.py", 7, true},
		"run(void (*)(int)) (libtorch.so)":    {Function: "run(void (*)(int))", File: "libtorch.so"},
		"at::run(void (*)(a::b)) (libc10.so)": {Function: "at::run(void (*)(a::b))", File: "libc10.so"},
		"libtorch.so+0x1f0":                   {Function: "libtorch.so+0x1f0"},
		"(truncated)":                         {Function: "(truncated)"},
		"":                                    {},
	} {
		if got := ParseFrame(s); got != want {
			t.Errorf("%q: %+v", s, got)
		}
	}
}

func TestUserFrameSkipsPackagesAndTheStandardLibrary(t *testing.T) {
	const (
		torch   = "backward (/env/lib/python3.13/site-packages/torch/_tensor.py:625)"
		debian  = "step (/usr/lib/python3/dist-packages/torch/optim/adam.py:9)"
		stdlib  = "run (/usr/lib64/python3.9/threading.py:917)"
		frozen  = "_run_code (<frozen runpy>:88)"
		library = "step (/env/lib/python3.13/site-packages/torchtitan/train.py:3)"
		user    = "main (train.py:9)"
		native  = "launch (libjob.so)"
	)
	for _, c := range []struct {
		want  string
		stack []string
	}{
		{user, []string{native, torch, debian, stdlib, frozen, user, library}},
		{user, []string{torch, library, user}},
		{library, []string{torch, library, stdlib, frozen}},
		{library, []string{torch, library, "<module> (/env/bin/titan:8)"}},
		{library, []string{torch, library, "<module> (<string>:1)"}},
		{torch, []string{native, torch, stdlib, "(truncated)"}},
		{native, []string{native, "job+0x10"}},
		{"", []string{"(truncated)"}},
	} {
		if got := UserFrame(c.stack); got != c.want {
			t.Errorf("%q: %q", c.stack, got)
		}
	}
}
