package event

import "strings"

// Some of the groups of probes that a limit on the overhead can take out.
const (
	// ShedKernels has copies too, but for those that wait.
	ShedKernels     = "kernels"
	ShedWaits       = "waits"
	ShedStreamOrder = "stream order"
	ShedPolls       = "polls"
)

const shedPrefix, shedSeparator = "shed: ", ", "

// ShedName returns the Name of the lost event for a time in which these groups of probes were out.
func ShedName(groups []string) string { return shedPrefix + strings.Join(groups, shedSeparator) }

// Shed returns the groups of probes that were out during a lost event, or nil for any other event. No other
// call was missed, and no collective. A long time comes as adjoining events of about a second each.
func (e *Event) Shed() []string {
	if groups, ok := strings.CutPrefix(e.Name, shedPrefix); ok && e.Kind == KindLost {
		return strings.Split(groups, shedSeparator)
	}
	return nil
}
