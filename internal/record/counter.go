package record

import "encoding/json"

// The kinds of the counters that gtrace reads of a GPU. Those of no one process have handle 0.
const (
	// Counter has a CounterInfo as its JSON tail.
	Counter Kind = 22
	// CounterLoss has a NoteInfo as its JSON tail, and CounterOver is the time for which counts were lost.
	CounterLoss Kind = 23
)

// The fields of both.
const (
	// CounterOver is the time that the value covers, up to the record's.
	CounterOver Field = iota
	// CounterValue holds the bits of a float64.
	CounterValue
)

// CounterInfo says what was counted, and where.
type CounterInfo struct {
	Name string `json:"name"`
	Unit string `json:"unit,omitempty"`
	Host string `json:"host,omitempty"`
	GPU  string `json:"gpu,omitempty"`
	VGPU string `json:"vgpu,omitempty"`
}

// Encode returns the tail of a Counter record.
func (c CounterInfo) Encode() []byte {
	encoded, _ := json.Marshal(c) // strings always encode
	return encoded
}
