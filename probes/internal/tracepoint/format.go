//go:build linux

package tracepoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A format is the layout of a tracepoint's hits, as the running kernel gives it.
type format struct {
	// id selects the perf event, and starts each hit.
	id     uint16
	fields []field
}

type field struct {
	name         string
	offset, size int
	signed       bool
	shape        shape
	// element is the size of one of an array's numbers.
	element int
	place   place
}

type shape int

const (
	number shape = iota
	text
	array
	// pointer holds addresses in the kernel, which stay out of a capture since it is not root's.
	pointer
)

// A place says where a field's bytes are. One that is not inline holds their length and offset.
type place int

const (
	inline place = iota
	// fromStart is __data_loc, and fromField is __rel_loc, which counts from the field's end.
	fromStart
	fromField
)

var (
	fieldLine   = regexp.MustCompile(`^field:\s*(.*?)\s*(\w+)\s*(\[[^;]*\])?\s*;\s*offset:\s*(\d+);\s*size:\s*(\d+);\s*signed:\s*([01]);$`)
	sizedNumber = regexp.MustCompile(`\b(?:__)?(?:u|s|le|u?int)(8|16|32|64)(?:_t)?\b`)
)

func parseFormat(content string) (format, error) {
	var f format
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "print fmt:") {
			break // it is free text, and may have several lines
		}
		if id, ok := strings.CutPrefix(line, "ID:"); ok {
			n, err := strconv.ParseUint(strings.TrimSpace(id), 10, 16)
			if err != nil {
				return format{}, fmt.Errorf("cannot read %q", line)
			}
			f.id = uint16(n)
		} else if strings.HasPrefix(line, "field:") {
			parsed, ok := parseField(line)
			if !ok {
				return format{}, fmt.Errorf("cannot read %q", line)
			}
			f.fields = append(f.fields, parsed)
		}
	}
	if f.id == 0 || len(f.fields) == 0 {
		return format{}, errors.New("it has no ID or no fields")
	}
	return f, nil
}

func parseField(line string) (field, bool) {
	match := fieldLine.FindStringSubmatch(line)
	if match == nil {
		return field{}, false
	}
	offset, offsetErr := strconv.ParseUint(match[4], 10, 16)
	size, sizeErr := strconv.ParseUint(match[5], 10, 16)
	f := field{name: match[2], offset: int(offset), size: int(size), signed: match[6] == "1"}
	cType, length := match[1], strings.Trim(match[3], "[]")
	if rest, ok := strings.CutPrefix(cType, "__data_loc "); ok {
		cType, f.place = rest, fromStart
	} else if rest, ok := strings.CutPrefix(cType, "__rel_loc "); ok {
		cType, f.place = rest, fromField
	}
	cType = strings.TrimPrefix(strings.TrimSuffix(cType, "[]"), "const ")

	many := f.place != inline || match[3] != ""
	switch count, _ := strconv.Atoi(length); { // a length may be a macro's name
	case strings.Contains(cType, "*"):
		f.shape = pointer
	case many && cType == "char":
		f.shape = text
	case !many && isNumberSize(f.size):
		f.shape = number
	case count > 0 && f.size%count == 0 && isNumberSize(f.size/count):
		f.shape, f.element = array, f.size/count
	default:
		f.shape, f.element = array, sizeOf(cType)
	}
	return f, offsetErr == nil && sizeErr == nil && (f.place == inline || f.size == 4)
}

func isNumberSize(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

// sizeOf returns 1 for a type that is not known, which is then shown as its bytes.
func sizeOf(cType string) int {
	if match := sizedNumber.FindStringSubmatch(cType); match != nil {
		bits, _ := strconv.Atoi(match[1]) // the pattern admits only numbers
		return bits / 8
	}
	switch words := strings.Fields(cType); {
	case slices.Contains(words, "long"):
		return 8
	case slices.Contains(words, "short"):
		return 2
	case slices.Contains(words, "int"), cType == "unsigned":
		return 4
	}
	return 1
}

// numberField returns the field of this name, if it holds one number.
func (f format) numberField(name string) (field, bool) {
	i := slices.IndexFunc(f.fields, func(f field) bool { return f.name == name && f.shape == number })
	if i < 0 {
		return field{}, false
	}
	return f.fields[i], true
}

// bytesIn returns the field's part of a hit, unless that lies outside it.
func (f field) bytesIn(hit []byte) ([]byte, bool) {
	start, end := f.offset, f.offset+f.size
	if f.place != inline && end <= len(hit) {
		location := binary.NativeEndian.Uint32(hit[start:])
		if start = int(location & 0xffff); f.place == fromField {
			start += end
		}
		end = start + int(location>>16)
	}
	if end > len(hit) {
		return nil, false
	}
	return hit[start:end], true
}

// numberIn returns the value of a field whose shape is number, or 0 if the hit is too short.
func (f field) numberIn(hit []byte) uint64 {
	b, _ := f.bytesIn(hit)
	return unsigned(b)
}

// textIn returns the value as a record.TracepointValue holds it.
func (f field) textIn(hit []byte) (string, bool) {
	b, ok := f.bytesIn(hit)
	switch {
	case !ok || f.shape == pointer:
		return "", false
	case f.shape == text:
		b, _, _ = bytes.Cut(b, []byte{0})
		return string(b), true
	case f.shape == number:
		return f.decimal(b), true
	}
	var numbers []string
	for ; len(b) >= f.element; b = b[f.element:] {
		numbers = append(numbers, f.decimal(b[:f.element]))
	}
	return "[" + strings.Join(numbers, ",") + "]", true
}

func (f field) decimal(b []byte) string {
	if unused := 64 - 8*len(b); f.signed {
		return strconv.FormatInt(int64(unsigned(b)<<unused)>>unused, 10)
	}
	return strconv.FormatUint(unsigned(b), 10)
}

// unsigned reads up to 8 bytes. Both of gtrace's architectures are little-endian.
func unsigned(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}
