//go:build linux

package cpython

import (
	"errors"
	"fmt"
)

// offsets are the places of all that is read of one version, on a 64-bit processor.
type offsets struct {
	Layout
	// In _PyRuntime.
	mainInterpreter, mainThread, key int
	// In a PyInterpreterState.
	threads int
	// In a PyThreadState.
	next, interpreter, nativeID int
	// In a code object. Before 3.11, bytecode holds the address of a bytes object.
	name, file, firstLine, lineTable, bytecode, firstTraceable, serial int
	// The sizes of a string's header.
	ascii, compact int
}

// These are the same in every version.
const (
	objectType  = 8
	objectSize  = 16 // a string's length too
	bytesData   = 32
	stringState = 32
	typeName    = 24
	typeFlags   = 168
)

const oldestMinor, newestMinor = 9, 14

// tables lack what applyDebugOffsets fills in.
var tables = map[int]offsets{
	9:  heapFrames(104),
	10: heapFrames(96),
	11: {
		Layout: Layout{ThreadID: 152, Frame: 56, CFrame: 8, Chunk: 296,
			Previous: 48, Code: 32, Instruction: 56, InstructionSize: 8, Owner: Absent},
		mainInterpreter: 48, mainThread: 80, key: 592, threads: 16, next: 8, interpreter: 16, nativeID: 160,
		name: 120, file: 112, firstLine: 72, lineTable: 136, bytecode: 184, firstTraceable: 168, serial: Absent,
		ascii: 48, compact: 72,
	},
	12: {
		Layout: Layout{ThreadID: 136, Frame: 56, CFrame: 0, Chunk: 232,
			Previous: 8, Code: 0, Instruction: 56, InstructionSize: 8, Owner: 70, FirstShimOwner: 3},
		mainInterpreter: 48, mainThread: 64, key: 1544, threads: 72, next: 8, interpreter: 16, nativeID: 144,
		name: 120, file: 112, firstLine: 68, lineTable: 136, bytecode: 192, firstTraceable: 176, serial: 92,
		ascii: 40, compact: 56,
	},
	13: selfDescribed,
	14: selfDescribed,
}

var selfDescribed = offsets{
	Layout: Layout{CFrame: Absent, InstructionSize: 8, FirstShimOwner: 3},
	serial: 92, ascii: 40, compact: 56,
}

// heapFrames describes 3.9 and 3.10, which differ only in where a frame has f_lasti.
func heapFrames(instruction int) offsets {
	return offsets{
		Layout: Layout{ThreadID: 176, Frame: 24, CFrame: Absent, Chunk: Absent,
			Previous: 24, Code: 32, Instruction: instruction, InstructionSize: 4, Owner: Absent},
		mainInterpreter: 40, mainThread: 72, key: 584, threads: 8, next: 8, interpreter: 16, nativeID: Absent,
		name: 112, file: 104, firstLine: 40, lineTable: 120, bytecode: 48, firstTraceable: Absent, serial: Absent,
		ascii: 48, compact: 72,
	}
}

// From 3.13 on, _PyRuntime starts with _Py_DebugOffsets. Only its start is the same in every version.
const (
	debugCookie       = "xdebugpy"
	debugFreeThreaded = 16
	debugInterpreters = 40
	debugThreads      = 72
	debugSize         = 400
)

// debugSections says where _Py_DebugOffsets starts to describe thread states, frames and code objects.
var debugSections = map[int]struct{ thread, frame, code int }{
	13: {152, 224, 272},
	14: {176, 248, 312},
}

var errFreeThreaded = errors.New("is a free-threaded build")

func (o *offsets) applyDebugOffsets(described fields, minor int) error {
	if string(described[:len(debugCookie)]) != debugCookie {
		return errors.New("does not describe its structures")
	}
	if described.word(debugFreeThreaded) != 0 {
		return errFreeThreaded
	}
	// A member of these is read along with all that precedes it.
	const small, large = 512, 1 << 20
	var err error
	offset := func(at int, limit uint64) int {
		value := described.word(at)
		if value > limit {
			err = fmt.Errorf("describes a member at offset %d", value)
			return 0
		}
		return int(value)
	}
	in := debugSections[minor]
	member := func(section, index int) int { return offset(section+8*index, small) }

	interpreters := offset(debugInterpreters, large)
	o.threads = offset(debugThreads, large)
	o.next, o.interpreter, o.Frame = member(in.thread, 2), member(in.thread, 3), member(in.thread, 4)
	o.ThreadID, o.nativeID, o.Chunk = member(in.thread, 5), member(in.thread, 6), member(in.thread, 7)
	o.Previous, o.Code = member(in.frame, 1), member(in.frame, 2)
	o.Instruction, o.Owner = member(in.frame, 3), member(in.frame, 5)
	o.file, o.name, o.lineTable = member(in.code, 1), member(in.code, 2), member(in.code, 4)
	o.firstLine, o.bytecode = member(in.code, 5), member(in.code, 9)

	// What is not described lies at a fixed distance from something that is.
	o.mainInterpreter, o.mainThread, o.key = interpreters+8, interpreters+24, interpreters+1528
	o.firstTraceable = max(0, o.bytecode-16)
	return err
}
