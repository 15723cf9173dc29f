package agentlib

import (
	"path/filepath"
	"slices"
	"strings"
)

const (
	preload   = "LD_PRELOAD"
	plugin    = "NCCL_PROFILER_PLUGIN"
	injection = "CUDA_INJECTION64_PATH"
)

// Variables returns the NAME=VALUE settings that make a job load the library at path, given the
// environment that the job would have otherwise. It leaves another tool's setting alone, and warns of
// what that means.
func Variables(path string, getenv func(string) string) (settings, warnings []string) {
	// The loader takes spaces as separators too, which the shell's $(...) would split at.
	preloaded := strings.FieldsFunc(getenv(preload), func(r rune) bool { return r == ':' || r == ' ' })
	preloaded = append(slices.DeleteFunc(preloaded, isAgent), path)
	settings = []string{preload + "=" + strings.Join(preloaded, ":")}

	for _, variable := range []struct{ name, value, meaning string }{
		// NCCL 2.27 ignores a path. It finds the preloaded library by its soname.
		{plugin, Name, "NCCL will not load the agent, so collectives get GPU times only from that plugin or from CUPTI, which from NCCL 2.31 is no loss"},
		{injection, path, "the agent will not start with CUDA, and times no kernel while that tool holds CUPTI"},
	} {
		if old := getenv(variable.name); old == "" || isAgent(old) {
			settings = append(settings, variable.name+"="+variable.value)
		} else {
			warnings = append(warnings, variable.name+" stays "+old+": "+variable.meaning+"; unset it to use the agent there")
		}
	}
	return settings, warnings
}

func isAgent(path string) bool { return filepath.Base(path) == Name }
