package cpython

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/python"
)

func TestBusyInterpreterIsNeverRefusedOnEveryPython(t *testing.T) {
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "code_objects.py")
		still := openProcess(t, job.PID())
		job.Begin("churn")
		must(t, job.Await("churning", time.Minute, func(lines []string) bool { return slices.Contains(lines, "churning") }))
		const attempts = 200
		proved := 0
		for range attempts {
			busy := *still
			switch err := busy.prove(); {
			case err == nil && busy.at == still.at && busy.MainThread == still.MainThread:
				proved++
			case !errors.Is(err, ErrNotStarted):
				t.Fatalf("%v, with %+v; want %+v", err, busy, *still)
			}
		}
		if proved < attempts/2 {
			t.Errorf("only %d of %d attempts proved the layout", proved, attempts)
		}
	})
}

func TestInterpreterWithoutFramesIsNotStarted(t *testing.T) {
	build := python.Get(t, python.Default)
	idle, err := testbed.StartProcess([]string{build.Program, "-S", "-q", "-i", "-c", "print('ready', flush=True)"}, build.Env)
	must(t, err)
	t.Cleanup(func() { must(t, idle.Kill()) })
	must(t, idle.Await("ready", time.Minute, func(lines []string) bool { return slices.Contains(lines, "ready") }))
	process, module := findModule(t, idle.PID())
	eventually(t, func() string {
		if _, err := Open(process, module); !errors.Is(err, ErrNotStarted) {
			return "Open did not say ErrNotStarted"
		}
		return ""
	})
}

func TestUnknownInterpreterIsNamedBesideEveryPython(t *testing.T) {
	reasons := map[string]string{"3.14t": "3.14.7 is a free-threaded build", "3.8": "3.8.20 is an unknown version", "3.15": "3.15.1 is an unknown version"}
	for _, name := range python.ChosenUnknown() {
		t.Run(name, func(t *testing.T) {
			job := python.Start(t, python.Get(t, name), "code_objects.py")
			if _, err := Open(findModule(t, job.PID())); err == nil || !strings.Contains(err.Error(), reasons[name]) {
				t.Errorf("got %v; want %q", err, reasons[name])
			}
		})
	}
}

func TestMovedMemberIsRefusedOnEveryPython(t *testing.T) {
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "code_objects.py")
		right := openProcess(t, job.PID())
		moved := *right
		at := &moved.at
		for name, offset := range map[string]*int{"interp": &at.interpreter, "thread_id": &at.ThreadID, "frame": &at.Frame, "code": &at.Code, "line table": &at.lineTable} {
			moved = *right
			if *offset += 8; moved.prove() == nil {
				t.Errorf("a layout with %s moved was proved", name)
			}
		}
	})
}

// hostileMemory is a process's memory in which some words are replaced: by extremes, and by addresses
// that were read before, which make circles and put one kind of object in another's place.
type hostileMemory struct {
	io.ReaderAt
	random    *rand.Rand
	oneIn     int
	addresses []uint64
	largest   int
}

func (h *hostileMemory) ReadAt(to []byte, address int64) (int, error) {
	n, err := h.ReaderAt.ReadAt(to, address)
	h.addresses, h.largest = append(h.addresses, uint64(address)), max(h.largest, len(to))
	for at := 0; at+8 <= n; at += 8 {
		if h.random.IntN(h.oneIn) == 0 {
			earlier := h.addresses[h.random.IntN(len(h.addresses))]
			values := []uint64{0, 1, 1<<63 - 1, 1 << 63, 1<<64 - 1, h.random.Uint64(), h.random.Uint64N(1024), earlier, earlier}
			binary.LittleEndian.PutUint64(to[at:], values[h.random.IntN(len(values))])
		}
	}
	if n > 0 && h.random.IntN(h.oneIn*8) == 0 {
		return h.random.IntN(n), io.ErrUnexpectedEOF
	}
	return n, err
}

func TestHostileMemoryIsReadWithinBoundsOnEveryPython(t *testing.T) {
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "stacks.py")
		honest := openProcess(t, job.PID())
		for seed := range uint64(600) {
			hostile := &hostileMemory{ReaderAt: honest.memory, random: rand.New(rand.NewPCG(seed, 0)), oneIn: 4 << (seed % 6)}
			i := *honest
			i.memory, i.sources = memory{hostile}, newSources()
			if described, ok := i.memory.read(i.Runtime, debugSize); ok && i.Minor >= 13 && seed%2 == 0 {
				if i.at.applyDebugOffsets(described, i.Minor) != nil {
					continue
				}
			}
			for _, frame := range i.Walk(i.MainThread, nil) {
				i.Describe(frame)
				i.Identity(frame.Code)
			}
			_ = i.proveOnce() // either answer is right
			if len(hostile.addresses) > 32*maxDepth || hostile.largest > maxLineTable {
				t.Fatalf("seed %d: %d reads, of up to %d bytes", seed, len(hostile.addresses), hostile.largest)
			}
		}
	})
}

func FuzzLineTables(f *testing.F) {
	f.Add([]byte{0xf0, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0xe8}, 1, 2)
	f.Fuzz(func(t *testing.T, table []byte, firstLine, offset int) {
		for minor := oldestMinor; minor <= 11; minor++ {
			decoded := decodeLines(minor, table, firstLine)
			if line := decoded.at(offset); line < 0 {
				t.Errorf("3.%d: line %d", minor, line)
			}
		}
	})
}
