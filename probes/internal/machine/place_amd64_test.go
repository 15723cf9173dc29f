package machine

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

func assemble(t *testing.T, listing string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(listing, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func TestPlace(t *testing.T) {
	entry := Site{Stepped: true}
	for _, c := range []struct {
		name, code string
		forReturn  bool
		want       Site
	}{
		{"push", "55 4889e5 c3", true, Site{}},
		{"push of r15", "4157 c3", true, Site{}},
		{"endbr64, push", "f30f1efa 55 c3", true, Site{Offset: 4}},
		{"cmp, je, as in NVIDIA's driver", "813d3e4b3b0500ba1c32 7401 55 c3", true, Site{Offset: 10}},
		{"load of a table, test, near je", "488b0500100000 4885c0 0f8400000000 c3", true, Site{Offset: 10}},
		{"stub that jumps", "f30f1efa e900100000", true, Site{Offset: 4}},
		{"sub rsp, push", "4883ec10 4151 c3", false, Site{Offset: 4, StackShift: 16}},
		{"sub rsp, push, with a return probe", "4883ec10 4151 c3", true, entry},
		{"spill to its own frame", "4883ec18 48893c24 e800100000 c3", false, Site{Offset: 8, StackShift: 24}},
		{"store over a stack argument", "48897c2408 55 c3", false, entry},
		{"argument overwritten", "4889f7 55 c3", false, entry},
		{"low byte of an argument overwritten", "b101 55 c3", false, entry},
		{"return before any site", "31c0 c3 55", false, entry},
		{"indirect jump", "ff2500100000 55", false, entry},
		{"loop back to the site", "f30f1efa 90 ffc8 75fb c3", false, entry},
		{"loop back to the site, after bytes that do not decode", "f30f1efa 90 06 75fc c3", false, entry},
		{"long nop, which newer kernels rewrite", "0f1f440000 55 c3", true, Site{Offset: 5}},
		{"cut short", "0f", false, entry},
	} {
		if got := Place(assemble(t, c.code), c.forReturn); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestLoadsSkipTheStackAndGlobals(t *testing.T) {
	// mov eax,[rdi+0x1046d8]; mov rax,[rsp+8]; mov rax,[rip+0x1000]; mov rax,fs:0x28; mov rdx,[r12+0x2000]
	code := assemble(t, "8b87d8461000 488b442408 488b0500100000 64488b042528000000 498b942400200000")
	if got, want := Loads(code), []Load{{0x1046d8, 4}, {0x2000, 8}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzPlaceStaysWithinTheCode(f *testing.F) {
	f.Add([]byte{0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0x57})
	f.Fuzz(func(t *testing.T, code []byte) {
		Loads(code)
		StoredConstant(code)
		if site := Place(code, false); site.Offset > 0 && site.Offset >= len(code) || site.StackShift < 0 {
			t.Errorf("%+v in %d bytes", site, len(code))
		}
	})
}
