//go:build linux

package inject

import (
	"errors"
	"testing"
)

// Few kernels and processors can run a job with a shadow stack, so this is the text that they show.
func TestShadowStackIsRefused(t *testing.T) {
	const common = "Name:\tjob\nState:\tS (sleeping)\nTracerPid:\t0\n"
	if err := status(common + "x86_Thread_features:\t\nx86_Thread_features_locked:\tshstk wrss \n").check(); err != nil {
		t.Errorf("a shadow stack that is locked off gave %v", err)
	}
	err := status(common + "x86_Thread_features:\tshstk \nx86_Thread_features_locked:\t\n").check()
	if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Reason != ShadowStack {
		t.Errorf("a shadow stack gave %v", err)
	}
}

// A thread that is untouchable once is left alone for the whole search, and may be the only one.
func TestPageFaultDoesNotRuleAThreadOut(t *testing.T) {
	const place = " 0x7ffd5a3c1e28 0x7f0e4c2f8a17\n"
	for text, want := range map[string]cost{
		"-1" + place: delayed,
		"11 0x7f0e4c000000 0x62000 0x0 0x0 0x0 0x0" + place: delayed,     // munmap
		"1 0x4 0x7f0e4c000000 0x100000 0x0 0x0 0x0" + place: untouchable, // write
		"": untouchable,
	} {
		if got := parseCall(text).cost; got != want {
			t.Errorf("%q has the cost %d, want %d", text, got, want)
		}
	}
}
