//go:build linux

package survey

import (
	"github.com/gtrace/gtrace/probes/internal/agent"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// Agent returns nil unless the target is an agent that can be woken.
func (t Target) Agent(addresses *space.Space) *agent.Live {
	if t.Library.Table != &agent.Table {
		return nil
	}
	loaded, err := t.Module.Load()
	if err != nil {
		return nil
	}
	return agent.At(addresses, loaded.Bias, t.Library.Variables)
}
