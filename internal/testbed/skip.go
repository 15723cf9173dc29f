package testbed

import (
	"os"
	"testing"
)

// Skip skips the test and names the reason. When CI is set it fails the test instead, so that a
// misconfigured runner cannot pass by testing nothing.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s cannot run, and CI allows no skips: %s", t.Name(), reason)
	}
	t.Skipf("%s skipped: %s", t.Name(), reason)
}

// RequireRoot skips the test, as Skip does, unless it runs as root.
func RequireRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "it needs root")
	}
}
