//go:build linux

package tracepoint

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
)

// formatFile lays a format out as the kernel does. Each field is "declaration|offset|size|signed".
func formatFile(id int, fields ...string) string {
	file := fmt.Sprintf("name: any\nID: %d\nformat:\n", id)
	for _, f := range append([]string{"unsigned short common_type|0|2|0", "int common_pid|4|4|1"}, fields...) {
		part := strings.Split(f, "|")
		file += fmt.Sprintf("\tfield:%s;\toffset:%s;\tsize:%s;\tsigned:%s;\n", part[0], part[1], part[2], part[3])
	}
	return file + "\nprint fmt: \"%u\nfield:no more\", REC->pid\n"
}

// rawHit is the common fields of a task, and then these 32-bit words.
func rawHit(task uint32, words ...uint32) []byte {
	raw, _ := binary.Append(nil, binary.LittleEndian, append([]uint32{0, task}, words...))
	return raw
}

var shapes = []struct {
	field string
	words []uint32
	want  string
}{
	{"unsigned int n|8|4|0", []uint32{0xffffffff}, "4294967295"},
	{"s16 n|10|2|1", []uint32{0xfffd0001}, "-3"},
	{"long n|8|8|1", []uint32{0, 0x80000000}, "-9223372036854775808"},
	{"char n|8|1|1", []uint32{'a'}, "97"},
	{"char name[8]|8|8|1", []uint32{'a' | 'b'<<8, 'c'}, "ab"},
	{"char name[TASK_COMM_LEN]|8|4|0", []uint32{0x64636261, 'e'}, "abcd"},
	{"unsigned src_data[2]|8|8|0", []uint32{1, 2}, "[1,2]"},
	{"some_t list[2]|8|4|1", []uint32{0xffff0001}, "[1,-1]"},
	{"uint32_t list[sizeof(x) * 2]|8|8|0", []uint32{1, 2}, "[1,2]"},
	{"struct three t|8|3|0", []uint32{0x04030201}, "[1,2,3]"},
	{"__data_loc char[] status|8|4|1", []uint32{3<<16 | 16, 'x', 'o' | 'k'<<8}, "ok"},
	{"__rel_loc char[] status|8|4|1", []uint32{3<<16 | 4, 'x', 'o' | 'k'<<8}, "ok"},
	{"__data_loc u64[] dst|8|4|0", []uint32{16<<16 | 12, 1, 0, 0, 1}, "[1,4294967296]"},
	{"__data_loc unsigned long[] dst|8|4|0", []uint32{8<<16 | 12, 1, 1}, "[4294967297]"},
	{"__data_loc int[] none|8|4|1", []uint32{12}, "[]"},

	{"struct amdgpu_bo * bo|8|8|0", []uint32{1, 2}, "absent"},
	{"void * list[1]|8|8|0", []uint32{1, 2}, "absent"},
	{"u64 beyond|8|8|0", []uint32{1}, "absent"},
	{"__data_loc char[] beyond|8|4|1", []uint32{5<<16 | 12, 'a'}, "absent"},
	{"__data_loc char[] beyond|12|4|1", []uint32{0}, "absent"},
}

func TestFieldsAreReadByTheirShape(t *testing.T) {
	for _, c := range shapes {
		f, err := parseFormat(formatFile(1234, c.field))
		if err != nil || f.id != 1234 || len(f.fields) != 3 {
			t.Fatalf("%s: %+v, %v", c.field, f, err)
		}
		got, ok := f.fields[2].textIn(rawHit(1, c.words...))
		if !ok {
			got = "absent"
		}
		if got != c.want {
			t.Errorf("%s is %q, want %q", c.field, got, c.want)
		}
	}
}

func TestFormatsThatCouldBeMisreadAreRefused(t *testing.T) {
	for _, file := range []string{
		"", "ID: 7\n", formatFile(0), formatFile(1 << 16),
		formatFile(1, "int n|-4|4|1"), formatFile(1, "int n|8|99999999999999999999|1"), formatFile(1, "|8|4|1"),
		formatFile(1, "__data_loc char[] s|8|2|1"),
	} {
		if f, err := parseFormat(file); err == nil {
			t.Errorf("%q gives %+v", file, f)
		}
	}
}

func FuzzFormat(f *testing.F) {
	for _, c := range shapes {
		f.Add(formatFile(1, c.field), rawHit(1, c.words...))
	}
	f.Fuzz(func(t *testing.T, file string, raw []byte) {
		parsed, _ := parseFormat(file)
		for _, field := range parsed.fields {
			// A record's tail keeps names and values apart with these.
			if text, _ := field.textIn(raw); strings.Contains(text, "\x00") || strings.ContainsAny(field.name, "=\x00") {
				t.Errorf("%q is %q", field.name, text)
			}
		}
	})
}
