package cpython

import (
	"bytes"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
)

// madeUp returns the memory of an interpreter with one thread and one frame, from madeUpStart on.
func madeUp(at offsets) []byte {
	const state, thread, frame, code, name, table, kind, end = 4224, 4352, 4672, 4800, 5008, 5120, 5184, 5248
	words := map[int]uint64{
		madeUpStart + at.mainInterpreter: state, state + at.threads: thread, thread + at.interpreter: state, thread + at.Frame: frame,
		frame + at.Code: code, code: 1, code + objectType: kind, code + objectSize: 8, kind + typeName: kind + 32, kind + 32: 0x65646f63,
		code + at.name: name, code + at.file: name, code + at.lineTable: table,
		name: 1, name + objectType: strType, name + objectSize: 1, name + stringState: 0x64, name + at.ascii: 'f',
		table: 1, table + objectType: bytesType, table + objectSize: 2, table + bytesData: 0x0182,
	}
	if at.CFrame == Absent {
		words[code+at.bytecode] = table
	} else {
		words[thread+at.Frame], words[frame-16+at.CFrame], words[frame+at.Instruction] = frame-16, frame, uint64(code+at.bytecode)
	}
	return fuzzing.Words(end, words)[madeUpStart:]
}

const madeUpStart, strType, bytesType = 4096, 0x1111, 0x2222

func FuzzObjects(f *testing.F) {
	framesOf := func(image []byte, minor uint8) (frames []Frame) {
		i := &Interpreter{
			Minor: oldestMinor + int(minor)%len(tables), Runtime: madeUpStart, memory: memory{bytes.NewReader(append(make([]byte, madeUpStart), image...))},
			symbols: symbols{str: strType, bytes: bytesType}, sources: newSources(),
		}
		if i.at = tables[i.Minor]; i.Minor >= 13 {
			described, ok := i.memory.read(i.Runtime, debugSize)
			if !ok || i.at.applyDebugOffsets(described, i.Minor) != nil {
				return nil
			}
		}
		_ = i.proveOnce() // either answer is right
		threads, _ := i.Threads()
		for _, thread := range threads {
			for _, raw := range i.Walk(thread.State, nil) {
				if frame, ok := i.Describe(raw); ok {
					frames = append(frames, frame)
				}
			}
		}
		return frames
	}
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		seed := madeUp(tables[min(minor, 12)])
		if minor >= 13 {
			copy(seed, debugCookie)
		} else if frames := framesOf(seed, uint8(minor-oldestMinor)); len(frames) != 1 || frames[0].Function != "f" {
			f.Fatalf("the seed of 3.%d has the frames %+v", minor, frames)
		}
		f.Add(seed, uint8(minor-oldestMinor))
	}
	f.Fuzz(func(t *testing.T, image []byte, minor uint8) {
		fuzzing.LimitMemory(t, 256)
		if v, found := findBanner(memory{bytes.NewReader(image)}, [][2]uint64{{1, uint64(len(image))}}); found && v.major != 3 {
			t.Errorf("the version is %+v", v)
		}
		for _, frame := range framesOf(image, minor) {
			if frame.Line < 0 || len(frame.Function) > 4*maxText+len("…") {
				t.Errorf("got %+v", frame)
			}
		}
	})
}
