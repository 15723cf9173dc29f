//go:build linux

package cpython

// maxDepth is the most frames that Walk returns.
const maxDepth = 1024

// Walk appends a thread's frames to into, innermost first. The thread is not stopped: if it is running
// Python code, the frames may be of two moments, or end early.
func (i *Interpreter) Walk(state uint64, into []RawFrame) []RawFrame {
	into, _ = i.walk(state, into)
	return into
}

// walk also reports whether it reached the outermost frame.
func (i *Interpreter) walk(state uint64, into []RawFrame) (_ []RawFrame, whole bool) {
	at := &i.at
	address := i.memory.pointer(state, at.Frame)
	if address != 0 && at.CFrame != Absent {
		address = i.memory.pointer(address, at.CFrame)
	}
	size := max(at.Previous+8, at.Code+8, at.Instruction+at.InstructionSize, at.Owner+1)
	// Shims lie on the C stack between frames that lie side by side, so two windows are kept.
	var windows [2]window
	end := len(into) + maxDepth
	for steps := 0; address != 0; steps++ {
		if len(into) == end || steps > 2*maxDepth {
			return into, false
		}
		frame, ok := windows[0].at(address, size)
		if !ok {
			windows[0], windows[1] = windows[1], windows[0]
			frame, ok = windows[0].at(address, size)
		}
		if !ok {
			windows[0] = i.windowOn(address, size)
			if frame, ok = windows[0].at(address, size); !ok {
				return into, false
			}
		}
		address = frame.word(at.Previous)
		if at.Owner != Absent && int(frame[at.Owner]) >= at.FirstShimOwner {
			continue
		}
		raw := RawFrame{Code: frame.word(at.Code), Instruction: uint64(uint32(frame.int32(at.Instruction)))}
		if at.InstructionSize == 8 {
			raw.Instruction = frame.word(at.Instruction)
		}
		into = append(into, raw)
	}
	return into, true
}

// A window is a copy of some memory.
type window struct {
	start uint64
	data  fields
}

func (w window) at(address uint64, size int) (fields, bool) {
	if address < w.start || len(w.data) < size || address-w.start > uint64(len(w.data)-size) {
		return nil, false
	}
	return w.data[address-w.start:], true
}

// windowOn reads a frame, and where frames form a stack, its callers on the same page.
func (i *Interpreter) windowOn(frame uint64, size int) window {
	const pageSize = 4096
	start := frame
	if i.at.Chunk != Absent {
		start -= frame % pageSize
	}
	return window{start, i.memory.upTo(start, int(frame-start)+size)}
}
