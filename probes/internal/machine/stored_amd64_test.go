package machine

import (
	"maps"
	"reflect"
	"slices"
	"testing"
)

func TestStoredArgument(t *testing.T) {
	for _, c := range []struct {
		name, code string
		want       *Pointer
	}{
		{"after the second argument", "f30f1efa 48893500100000 48893d00200000 c3", &Pointer{Global: 18 + 0x2000}},
		{"exchange", "48873d00200000 c3", &Pointer{Global: 7 + 0x2000}},
		{"before the function", "48893df0ffffff c3", &Pointer{Global: 7 - 16}},
		{"through the GOT", "488b0500200000 488938 c3", &Pointer{Global: 7 + 0x2000, Members: []int{0}}},
		{"member of a global", "488d0500200000 48897808 c3", &Pointer{Global: 7 + 0x2008}},
		{"kept in rbx over a call", "53 4889fb e800100000 48891d00200000", &Pointer{Global: 16 + 0x2000}},
		{"after a null check", "4885ff 7407 48893d00200000 c3", &Pointer{Global: 12 + 0x2000}},
		{"lost in a call", "e800100000 48893d00200000", nil},
		{"overwritten", "4889f7 48893d00200000", nil},
		{"low half overwritten", "31ff 48893d00200000", nil},
		{"low byte overwritten", "40b701 48893d00200000", nil},
		{"advanced by a string store", "f348ab 48893d00200000", nil},
		{"low half stored", "893d00200000", nil},
		{"only on the stack", "48897c2408 c3", nil},
		{"in an array", "488d0500200000 48893cf0", nil},
		{"after a return", "c3 48893d00200000", nil},
	} {
		got, ok := StoredArgument(assemble(t, c.code))
		if ok != (c.want != nil) || ok && !reflect.DeepEqual(got, *c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", c.name, got, ok, c.want)
		}
	}
}

func TestStoredAddressesAndCallees(t *testing.T) {
	// call +0x100; lea rcx,[rip+0x200]; mov [rip+0x1000],rcx; mov rcx,[rip+0x300]; mov [rip+0x2000],rcx
	code := assemble(t, "e800010000 488d0d00020000 48890d00100000 488b0d00030000 48890d00200000")
	if got, want := StoredAddresses(code), map[int64]int64{19 + 0x1000: 12 + 0x200}; !maps.Equal(got, want) {
		t.Errorf("addresses %v, want %v", got, want)
	}
	if got := Callees(code); !slices.Equal(got, []int64{5 + 0x100}) {
		t.Errorf("callees %v", got)
	}
}
