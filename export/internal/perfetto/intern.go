package perfetto

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// maxInternedBytes is roughly how much memory the tables may hold before they are reset.
	maxInternedBytes = 8 << 20
	// entryOverhead stands for what a table needs for an entry, apart from its text.
	entryOverhead = 64
)

// An interner gives strings the numbers under which packets refer to them.
type interner struct {
	// definitions holds the InternedData that the next packet has to carry.
	definitions message
	lastID      uint64
	size        int

	kinds     [256]bool
	keys      [event.NumKeys]bool
	extraKeys map[string]uint64
	names     map[mark]map[string]uint64
	plain     map[string]uint64
	values    map[string]uint64
	kernels   map[string]uint64
	// recent saves the look-up where a field has the value that it had last time.
	recent [event.NumKeys]internedValue
	// stacks goes by the address of the first frame, to save joining the frames of a known stack.
	stacks map[*string]internedStack
	joined map[string]uint64
}

type internedValue struct {
	text string
	id   uint64
}

type internedStack struct {
	frames []string
	// line is that of the user's line, or 0 without Python.
	id, line uint64
}

func newInterner() interner {
	return interner{
		extraKeys: map[string]uint64{},
		names:     map[mark]map[string]uint64{},
		plain:     map[string]uint64{},
		kernels:   map[string]uint64{},
		values:    map[string]uint64{},
		stacks:    map[*string]internedStack{},
		joined:    map[string]uint64{},
	}
}

func (in *interner) full() bool { return in.size > maxInternedBytes }

func (in *interner) define(table protowire.Number, id uint64, s string) {
	m, entry := in.definitions.open(table)
	in.definitions = m.uint(internedIID, id).string(internedText, s).close(entry)
	in.size += len(s) + entryOverhead
}

func (in *interner) add(table protowire.Number, s string) uint64 {
	in.lastID++
	in.define(table, in.lastID, s)
	return in.lastID
}

func (in *interner) category(k event.Kind) uint64 {
	id := uint64(k) + 1
	if !in.kinds[k] {
		in.kinds[k] = true
		in.define(internedCategory, id, k.String())
	}
	return id
}

func (in *interner) key(k event.Key) uint64 {
	id := uint64(k) + 1
	if !in.keys[k] {
		in.keys[k] = true
		in.define(internedAnnotationName, id, k.String())
	}
	return id
}

func (in *interner) name(s string, m mark) uint64 {
	table := in.plain
	if m != 0 {
		if table = in.names[m]; table == nil {
			table = map[string]uint64{}
			in.names[m] = table
		}
	}
	id, ok := table[s]
	if !ok {
		id = in.add(internedEventName, m.apply(text.Valid(text.WithoutWrappers(s))))
		table[s] = id
		in.size += len(s)
	}
	return id
}

func (in *interner) field(k event.Key, s string) uint64 {
	recent := &in.recent[k]
	if recent.id == 0 || recent.text != s {
		*recent = internedValue{s, in.value(s)}
	}
	return recent.id
}

func (in *interner) value(s string) uint64 {
	id, ok := in.values[s]
	if !ok {
		id = in.add(internedAnnotationValue, text.Valid(s))
		in.values[s] = id
	}
	return id
}

// kernel interns a kernel's name as the value of an argument.
func (in *interner) kernel(s string) uint64 {
	id, ok := in.kernels[s]
	if !ok {
		id = in.value(text.WithoutWrappers(s))
		in.kernels[s] = id
		in.size += len(s) + entryOverhead
	}
	return id
}

// stack interns the frames as one string, a frame to a line, because Perfetto would spend a row of
// its table of arguments on each element of an array. There must be a frame.
func (in *interner) stack(frames []string) internedStack {
	if known := in.stacks[&frames[0]]; slices.Equal(known.frames, frames) {
		return known
	}
	lines := make([]string, len(frames))
	for i, frame := range frames {
		lines[i] = text.Valid(text.WithoutEnvironment(frame))
	}
	joined := strings.Join(lines, "\n")
	id, ok := in.joined[joined]
	if !ok {
		id = in.add(internedAnnotationValue, joined)
		in.joined[joined] = id
	}
	stack := internedStack{frames: slices.Clone(frames), id: id}
	if frame := text.UserFrame(frames); text.ParseFrame(frame).Python {
		stack.line = in.value(text.ShortFrame(frame))
	}
	in.stacks[&frames[0]] = stack
	for _, frame := range frames {
		in.size += len(frame) + entryOverhead
	}
	return stack
}

// extraKey interns the name of an argument that is no field of an event.
func (in *interner) extraKey(name string) uint64 {
	id, ok := in.extraKeys[name]
	if !ok {
		id = uint64(event.NumKeys) + 1 + uint64(len(in.extraKeys))
		in.extraKeys[name] = id
		in.define(internedAnnotationName, id, name)
	}
	return id
}
