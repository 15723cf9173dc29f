package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
)

type section struct {
	name     string
	contents []byte
}

// madeUp returns a file with these sections, after that of their names. change may falsify the headers.
func madeUp(sections []section, change func(*elf.Header64, []elf.Section64)) []byte {
	header := elf.Header64{Version: 1, Shentsize: 64, Shstrndx: 1, Shnum: uint16(2 + len(sections))}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	file, names, headers := make([]byte, 64), []byte{0}, make([]elf.Section64, 2)
	for _, s := range sections {
		headers = append(headers, elf.Section64{Name: uint32(len(names)), Type: uint32(elf.SHT_PROGBITS), Off: uint64(len(file)), Size: uint64(len(s.contents))})
		file, names = append(file, s.contents...), append(names, s.name+"\x00"...)
	}
	headers[1] = elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: uint64(len(file)), Size: uint64(len(names))}
	header.Shoff = uint64(len(file) + len(names))
	if change != nil {
		change(&header, headers)
	}
	_, _ = binary.Encode(file, binary.LittleEndian, header)
	file, _ = binary.Append(append(file, names...), binary.LittleEndian, headers)
	return file
}

// unit returns one of DWARF 4.
func unit(table uint32, entries []byte) []byte {
	header := binary.LittleEndian.AppendUint32(nil, uint32(7+len(entries)))
	return slices.Concat(binary.LittleEndian.AppendUint32(append(header, 4, 0), table), []byte{8}, entries)
}

// The fuzzer does not get to these, since they need megabytes that agree with each other.
func TestFilesThatWouldTakeAllMemoryAreRefused(t *testing.T) {
	const compileUnit, block = "\x01\x11\x01\x00\x00", "\x02\x0b\x01\x00\x00"
	var longTable, units []byte
	for id := range uint64(20_000) {
		units = append(units, unit(uint32(len(longTable)), []byte{0})...)
		longTable = append(binary.AppendUvarint(longTable, id+1), block[1:]...)
	}
	dwarf := func(abbreviations string, info []byte) []byte {
		return madeUp([]section{{".debug_abbrev", []byte(abbreviations + "\x00")}, {".debug_info", info}}, nil)
	}
	for name, test := range map[string]struct {
		file []byte
		want string
	}{
		"names in a hole": {madeUp(nil, func(_ *elf.Header64, s []elf.Section64) { s[1].Size = 1 << 30 }), "more than 4 MB"},
		"one long name for all": {madeUp(append(make([]section, 1000), section{name: strings.Repeat("a", 1<<20)}), func(_ *elf.Header64, s []elf.Section64) {
			for i := range s {
				s[i].Name = 2000
			}
		}), "more than 4 MB"},
		"sections in a hole":  {madeUp(nil, func(h *elf.Header64, s []elf.Section64) { h.Shnum, s[0].Size = 0, 1<<23 }), "more than 16384 sections"},
		"huge segment header": {madeUp(nil, func(h *elf.Header64, _ []elf.Section64) { h.Phnum, h.Phentsize = 1<<14, 0xffff }), "unknown size"},
		"overlapping tables":  {dwarf(string(longTable), units), "more than 16 MB"},
		"endless attributes":  {dwarf("\x01\x11\x01"+strings.Repeat("\x3f\x19", 1000)+"\x00\x00", unit(0, []byte{1})), "256 attributes"},
		"nested entries":      {dwarf(compileUnit+block, unit(0, append([]byte{1}, bytes.Repeat([]byte{2}, 200_000)...))), "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
			fuzzing.LimitMemory(t, 64)
			sparse := fuzzing.NewFile(t).With(t, test.file)
			if err := sparse.Truncate(2 << 30); err != nil {
				t.Fatal(err)
			}
			f, err := New(sparse)
			if err == nil {
				err = f.WithStructs("", []string{"sought"}, func(Structs) {})
			}
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestALayoutReadPastTheDeadlineIsAnError(t *testing.T) {
	const compileUnit = "\x01\x11\x01\x00\x00\x00"
	f, err := New(fuzzing.NewFile(t).With(t, madeUp([]section{{".debug_abbrev", []byte(compileUnit)}, {".debug_info", unit(0, []byte{1, 0})}}, nil)))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		for _, takes := range []time.Duration{maxSearch - 1, maxSearch + 1} {
			if err := f.WithStructs("", nil, func(Structs) { time.Sleep(takes) }); (err != nil) != (takes > maxSearch) {
				t.Errorf("after %v: got %v", takes, err)
			}
		}
	})
}
