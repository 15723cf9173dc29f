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
