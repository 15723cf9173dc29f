// Package finding is what gtrace says is wrong with a job, whichever analysis found it.
package finding

import "github.com/gtrace/gtrace/internal/event"

// A Finding has strings that are text.Valid. Its JSON fields may be added to, never renamed.
type Finding struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// Cause tells findings of one kind apart, by a stable code.
	Cause string   `json:"cause,omitempty"`
	Cure  string   `json:"cure,omitempty"`
	Comm  string   `json:"comm,omitempty"`
	GPUs  []string `json:"gpus,omitempty"`
	// Who is at fault.
	Who
	// Blocked ranks may be waiting for the one at fault, so they are not among Ranks.
	Blocked *Who     `json:"blocked,omitempty"`
	Stack   []string `json:"stack,omitempty"`
	// Timing is what the finding's times rest on: that of a span, or OnHost.
	Timing   string   `json:"timing,omitempty"`
	Evidence []string `json:"evidence,omitempty"`
	// Moments are the worst of the times at which it happened.
	Moments []Moment `json:"moments,omitempty"`
}

// OnHost is the Timing of what was measured by the host's clock alone.
const OnHost = "host"

// A Moment is a stretch of a trace.
type Moment struct {
	// Process is nil for what concerns no one process.
	Process  *event.Process `json:"-"`
	Start    int64          `json:"ts_ns"`
	Duration int64          `json:"duration_ns"`
}
