//go:build linux

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestVersionIsOneLine(t *testing.T) {
	if r := runWell(t, gtraceIn("", "--version")); !regexp.MustCompile(`^gtrace \S+\n$`).MatchString(r.stdout) {
		t.Error(r)
	}
}

func TestHelpListsEveryCommand(t *testing.T) {
	wantPhrases(t, runWell(t, gtraceIn("", "--help")).stdout, "export", "report", "open", "check", "completion", "--pid", "--all")
}

func TestShellsCompleteCommandsAndFlags(t *testing.T) {
	for typed, want := range map[string]string{"exp": "export", "--dur": "--duration", "export --ra": "--ranks", "report --j": "--json"} {
		r := runWell(t, gtraceIn("", append([]string{"__complete"}, strings.Fields(typed)...)...))
		if !strings.HasPrefix(r.stdout, want+"\t") {
			t.Errorf("%q completes to %q, want %q", typed, r.stdout, want)
		}
	}
	for _, shell := range []string{"zsh", "fish"} {
		wantPhrases(t, runWell(t, gtraceIn("", "completion", shell)).stdout, "__complete", "gtrace")
	}
	runWell(t, exec.Command("bash", "-ec", `eval "$("$0" completion bash)"; complete -p gtrace`, gtrace))
}
