package cfi

import (
	"bytes"
	"debug/elf"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
)

func FuzzRules(f *testing.F) {
	seed := fuzzing.Library(f, `int g(void *); int f(int n) { char a[n]; if (g(a)) return g(0) + n; return g(a) + g(&n); }`, "-O2", "-s")
	file, err := elf.NewFile(bytes.NewReader(seed))
	if err != nil {
		f.Fatal(err)
	}
	// The distances are relative, so all but the tables can go.
	index, rules, code := file.Section(".eh_frame_hdr"), file.Section(".eh_frame"), file.Section(".text")
	seed = seed[index.Offset : rules.Offset+rules.Size]
	callerAt := func(tables []byte, offset uint8) (before, after Registers, err error) {
		pc := code.Addr + uint64(offset)
		function, ok := Table{Index: index.Addr, Read: func(address uint64, size int) []byte {
			data := make([]byte, size)
			copy(data, tables[min(address-index.Addr, uint64(len(tables))):])
			return data
		}}.FunctionAt(pc)
		if !ok {
			return before, after, ErrUnreadable
		}
		before.Set(SP, 0x7000)
		before.Set(BP, 0x7100)
		after, err = function.Caller(pc, before, func(address uint64) (uint64, bool) { return address, true })
		return before, after, err
	}
	for offset := uint8(0); uint64(offset) < code.Size; offset += 16 {
		if _, _, err := callerAt(seed, offset); err != nil {
			f.Fatalf("at %d: %v", offset, err)
		}
		f.Add(seed, offset)
	}
	f.Fuzz(func(t *testing.T, tables []byte, offset uint8) {
		fuzzing.LimitMemory(t, 8)
		if before, after, err := callerAt(tables, offset); err == nil && after[SP].Value <= before[SP].Value {
			t.Errorf("the caller's frame is at %#x, so a walk need not end", after[SP].Value)
		}
	})
}
