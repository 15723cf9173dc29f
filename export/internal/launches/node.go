package launches

import (
	"strings"

	"github.com/gtrace/gtrace/internal/event"
)

// IsCollectiveNode reports whether e is one of NCCL's kernels in the replay of a graph. Only its name
// tells, since the collectives that it carries have no Launch.
func IsCollectiveNode(e *event.Event) bool {
	return e.Kind == event.KindKernel && e.Replayed && strings.Contains(e.Name, "nccl")
}
