//go:build linux

package threads

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/probes/internal/cfi"
)

const (
	maxFrames = 512
	// A caller is sought in maxSearched bytes of stack, and at most maxGuesses are tried for one thread.
	maxSearched, maxGuesses = 16 << 10, 32
)

// A moment is where a thread was. Beyond the copy of its innermost frames, its stack is read later.
type moment struct {
	registers cfi.Registers
	top       []byte
}

type unwinder struct {
	*code
	moment
	pages   map[uint64][]byte
	guesses int
}

func (u *unwinder) word(address uint64) (uint64, bool) {
	if at := address - u.registers[cfi.SP].Value; len(u.top) >= 8 && at <= uint64(len(u.top)-8) {
		return binary.LittleEndian.Uint64(u.top[at:]), true
	}
	start := address &^ (pageSize - 1)
	page, known := u.pages[start]
	if r, ok := u.memory.RegionAt(start); !known && ok && r.Private {
		page = make([]byte, pageSize)
		n, _ := u.memory.ReadAt(page, int64(start))
		page, u.pages[start] = page[:n], page[:n]
	}
	if address-start+8 > uint64(len(page)) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(page[address-start:]), true
}

// unwind appends a frame and its callers, and reports whether it got to the outermost.
func (u *unwinder) unwind(frames []*site, registers cfi.Registers) (_ []*site, whole bool) {
	for len(frames) < maxFrames {
		// A return address may be past the end of its function, but the first pc is not.
		pc := registers[cfi.PC].Value - uint64(min(len(frames), 1))
		s := u.at(pc)
		if !s.inFile && len(frames) > 0 {
			return frames, false
		}
		frames = append(frames, s)
		if !s.hasRules {
			return u.guess(frames, registers)
		}
		caller, err := s.function.Caller(pc, registers, u.word)
		switch {
		case errors.Is(err, cfi.ErrOutermost):
			return frames, true
		case errors.Is(err, cfi.ErrNeedsRegister):
			return u.guess(frames, registers)
		case err != nil:
			return frames, false
		}
		registers = caller
	}
	return frames, false
}

// guess goes on from a frame that has no rules, or whose rules need the frame pointer, which /proc does not give.
// A stack holds stale return addresses too, so one is believed only if it leads to the outermost frame.
func (u *unwinder) guess(frames []*site, registers cfi.Registers) (_ []*site, whole bool) {
	sp := registers[cfi.SP].Value
	for at := sp; at < sp+maxSearched && u.guesses < maxGuesses; at += 8 {
		address, ok := u.word(at)
		if !ok {
			break
		}
		if !u.followsCall(address) {
			continue
		}
		u.guesses++
		caller := registers
		caller.Set(cfi.PC, address)
		caller.Set(cfi.SP, at+8)
		caller[cfi.BP].Known = false
		if saved, ok := u.word(at - 8); ok && frames[len(frames)-1].hasRules {
			caller.Set(cfi.BP, saved)
		}
		if all, whole := u.unwind(slices.Clip(frames), caller); whole {
			return all, true
		}
	}
	return frames, false
}

// A place is what a thread's native frames say.
type place struct {
	// inside and function are those of an event.ThreadState.
	inside, function string
	// fromLibrary says that a GPU library started the thread.
	fromLibrary bool
	// nearNCCL says that some frame is in a file that has NCCL.
	nearNCCL bool
}

func (c *code) placeOf(m moment) place {
	u := unwinder{code: c, moment: m, pages: map[uint64][]byte{}}
	return placeAmong(u.unwind(nil, m.registers))
}

func placeAmong(frames []*site, whole bool) (p place) {
	frames = slices.DeleteFunc(frames, func(s *site) bool { return s.owner == theSystem })
	if len(frames) == 0 {
		return p
	}
	p.nearNCCL = slices.ContainsFunc(frames, func(s *site) bool { return s.besideNCCL })
	// An unwind that stops inside a library does not show who called it.
	p.fromLibrary = whole && frames[len(frames)-1].owner != theJob
	switch frames[0].owner {
	case theDriver:
		p.inside = event.InsideDriver
	case theCollectives:
		p.inside = event.InsideNCCL
	default:
		p.inside = event.InsideJob
	}
	for _, s := range frames {
		if s.owner == theJob {
			break
		}
		if isInterface(s.symbol) {
			p.function = strings.TrimPrefix(s.symbol, "p")
		}
	}
	return p
}

func isInterface(symbol string) bool {
	return slices.ContainsFunc([]string{"cu", "hip", "hsa_", "nccl", "pnccl"}, func(prefix string) bool { return strings.HasPrefix(symbol, prefix) })
}
