package machine

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestJumpThroughTable(t *testing.T) {
	for _, c := range []struct {
		name, code string
		want       *Pointer
	}{
		{"load, jump", "488b0500100000 ffa060010000", &Pointer{0x1007, []int{0x160}}},
		{"endbr64, and a table before the code", "f30f1efa 488b0500f0ffff ff6078", &Pointer{11 - 0x1000, []int{0x78}}},
		{"the entry passes through a register", "488b0500100000 488b4078 ffe0", &Pointer{0x1007, []int{0x78}}},
		{"the table's register is overwritten", "488b0500100000 4889f8 ff6078", nil},
		{"a jump through an argument", "ff6778", nil},
		{"a function that does more", "488b0500100000 ff5078 c3", nil},
	} {
		var got *Pointer
		if pointer, ok := JumpThroughTable(assemble(t, c.code)); ok {
			got = &pointer
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}
