package decode

import "github.com/gtrace/gtrace/internal/event"

// An Event is one thing that a traced job did, or one thing that gtrace has to say about the
// trace. Its fields are those of the JSON Lines format, and Kind.String gives its kind's name
// there. What is not known is the zero value.
type Event = event.Event
