//go:build linux

package cpython

import "fmt"

// String returns the frame as an event's stack has it.
func (f Frame) String() string {
	if f.Line == 0 {
		return fmt.Sprintf("%s (%s)", f.Function, f.File)
	}
	return fmt.Sprintf("%s (%s:%d)", f.Function, f.File, f.Line)
}
