//go:build linux && amd64

package inject

import (
	"encoding/binary"
	"errors"

	"github.com/gtrace/gtrace/probes/internal/cfi"
)

const maxFrames = 1024

// A frame is a call that has not returned.
type frame struct {
	module   *module
	function uint64
}

func (m *module) functionAt(address uint64) (cfi.Function, bool) {
	return cfi.Table{Index: m.unwindIndex, Read: m.layout.constant}.FunctionAt(address)
}

// unwind returns all of a thread's frames, the innermost first. It fails unless it gets to the one
// that says that it has no caller, and it does not pass the frame of a signal.
func (l *layout) unwind(registers cfi.Registers) (frames []frame, err error) {
	// A return address may be past the end of its function, but the first pc is not.
	for back := uint64(0); len(frames) < maxFrames; back = 1 {
		pc := registers[cfi.PC].Value - back
		module := l.moduleAt(pc)
		if module == nil {
			break
		}
		f, ok := module.functionAt(pc)
		if !ok {
			break
		}
		frames = append(frames, frame{module, f.Start})
		if registers, err = f.Caller(pc, registers, l.stackWord); errors.Is(err, cfi.ErrOutermost) {
			return frames, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, cfi.ErrUnreadable
}

// stackWord reads only private memory, since reading a device's could disturb it.
func (l *layout) stackWord(address uint64) (uint64, bool) {
	var word [8]byte
	if _, isPrivate := l.mappingAt(address); !isPrivate || l.read(address, word[:]) != nil {
		return 0, false
	}
	return binary.LittleEndian.Uint64(word[:]), true
}
