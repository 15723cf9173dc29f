// Package rocr says what to probe in AMD's runtimes: ROCr, and HIP above it.
package rocr

import "github.com/gtrace/gtrace/probes/internal/probe"

// Runtime is the table of libhsa-runtime64.
var Runtime = probe.Table{Name: "ROCr"}

// HIP is the table of libamdhip64.
var HIP = probe.Table{Name: "HIP"}
