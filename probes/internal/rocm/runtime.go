//go:build linux

package rocm

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/codeobject"
	"github.com/gtrace/gtrace/probes/internal/hsaagent"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// A runtime reads ROCr's own state in a process.
type runtime struct {
	agents *hsaagent.Finder
	// code is nil if ROCr has no list of its code objects.
	code *codeobject.Table
}

func openRuntime(addresses *space.Space, module space.Module) (runtime, []record.NoteInfo) {
	loaded, err := module.Load()
	if err != nil {
		return runtime{agents: hsaagent.NewFinder(addresses, nil)}, noCodeObjects(err.Error())
	}
	r := runtime{agents: hsaagent.NewFinder(addresses, loaded.Variables())}
	linkMap, ok := loaded.Variable(rocr.LinkMap)
	if !ok {
		return r, noCodeObjects("it does not export " + rocr.LinkMap)
	}
	r.code = codeobject.NewTable(addresses, loaded.Bias+linkMap, addresses.OpenMapped)
	return r, nil
}

func noCodeObjects(why string) []record.NoteInfo {
	return []record.NoteInfo{{
		Code:    "no_code_objects",
		Message: fmt.Sprintf("ROCr's list of code objects cannot be read (%s), so kernels that were loaded before the attach have no names", why),
		Cure:    "start the job with gtrace -- COMMAND",
	}}
}
