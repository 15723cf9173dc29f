package elffile

import (
	"debug/dwarf"
	"strings"
	"time"
)

// maxTypeChain bounds the typedefs and qualifiers before a type, which a corrupt file can loop.
const maxTypeChain = 32

// Structs gives the layouts of some structs. It reads entries directly: dwarf.Data.Type would
// follow every pointer, and it rejects much of C++.
type Structs struct {
	data     *dwarf.Data
	offsets  map[string]dwarf.Offset
	deadline time.Time
}

// Member returns the byte offset and size of a path such as "ncclComm.config.commName". The size
// is 0 if there is no such member, or if it is a bit field that is not whole bytes.
func (s Structs) Member(path string) (offset, size int) {
	names := strings.Split(path, ".")
	current, ok := s.offsets[names[0]]
	if !ok {
		return 0, 0
	}
	var bits, width int64
	for _, name := range names[1:] {
		member := s.child(current, func(e *dwarf.Entry) bool {
			return e.Tag == dwarf.TagMember && e.Val(dwarf.AttrName) == name
		})
		memberType := s.typeOf(member)
		if memberType == nil {
			return 0, 0
		}
		bits += bitOffset(member)
		if width, ok = member.Val(dwarf.AttrBitSize).(int64); !ok {
			width = 8 * s.sizeOf(memberType)
		}
		current = memberType.Offset
	}
	const maxBits = 8 << 30
	if bits < 0 || bits > maxBits || width < 0 || width > maxBits || bits%8 != 0 || width%8 != 0 {
		return 0, 0
	}
	return int(bits / 8), int(width / 8)
}

// Size returns the size of a struct, or 0.
func (s Structs) Size(name string) int {
	const maxSize = 1 << 30
	if offset, ok := s.offsets[name]; ok {
		if entry, _ := s.entryAt(offset); entry != nil {
			return int(min(max(s.sizeOf(entry), 0), maxSize))
		}
	}
	return 0
}

func bitOffset(member *dwarf.Entry) int64 {
	if bits, ok := member.Val(dwarf.AttrDataBitOffset).(int64); ok {
		return bits
	}
	bytes, ok := member.Val(dwarf.AttrDataMemberLoc).(int64)
	if !ok {
		return -1 << 40 // an expression, or a static member: no plain offset
	}
	fromTop, ok := member.Val(dwarf.AttrBitOffset).(int64)
	if !ok {
		return 8 * bytes
	}
	// Before DWARF 5 a bit field is placed from the top of its storage unit.
	unit, _ := member.Val(dwarf.AttrByteSize).(int64)
	width, _ := member.Val(dwarf.AttrBitSize).(int64)
	return 8*(bytes+unit) - fromTop - width
}

func (s Structs) sizeOf(t *dwarf.Entry) int64 {
	if size, ok := t.Val(dwarf.AttrByteSize).(int64); ok {
		return size
	}
	if t.Tag == dwarf.TagPointerType {
		return 8
	}
	element := s.typeOf(t)
	bounds := s.child(t.Offset, func(e *dwarf.Entry) bool { return e.Tag == dwarf.TagSubrangeType })
	if t.Tag != dwarf.TagArrayType || element == nil || bounds == nil {
		return 0
	}
	size, _ := element.Val(dwarf.AttrByteSize).(int64)
	if last, ok := bounds.Val(dwarf.AttrUpperBound).(int64); ok {
		return size * (last + 1)
	}
	count, _ := bounds.Val(dwarf.AttrCount).(int64)
	return size * count
}

// typeOf returns an entry's type without its typedefs and qualifiers, or nil.
func (s Structs) typeOf(e *dwarf.Entry) *dwarf.Entry {
	for range maxTypeChain {
		if e == nil {
			return nil
		}
		offset, ok := e.Val(dwarf.AttrType).(dwarf.Offset)
		if !ok {
			return nil
		}
		e, _ = s.entryAt(offset)
		if e != nil && e.Tag != dwarf.TagTypedef && e.Tag != dwarf.TagConstType && e.Tag != dwarf.TagVolatileType {
			return e
		}
	}
	return nil
}

// child returns the first child that matches, or nil. An entry that cannot be read is a member that is absent.
func (s Structs) child(parent dwarf.Offset, matches func(*dwarf.Entry) bool) *dwarf.Entry {
	e, _ := s.findChild(parent, matches)
	return e
}

func (s Structs) findChild(parent dwarf.Offset, matches func(*dwarf.Entry) bool) (*dwarf.Entry, error) {
	r := s.entriesFrom(parent)
	if e, err := r.next(); err != nil || !e.Children {
		return nil, err
	}
	for {
		e, err := r.next()
		if err != nil || e.Tag == 0 {
			return nil, err
		}
		if matches(e) {
			return e, nil
		}
		if err := r.skipChildren(e); err != nil {
			return nil, err
		}
	}
}

func (s Structs) entryAt(offset dwarf.Offset) (*dwarf.Entry, error) {
	return s.entriesFrom(offset).next()
}

func (s Structs) entriesFrom(offset dwarf.Offset) entries {
	r := entries{s.data.Reader(), s.deadline}
	r.Seek(offset)
	return r
}
