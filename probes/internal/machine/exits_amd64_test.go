package machine

import (
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestExits(t *testing.T) {
	const start, coldStart = 0x1000, 0x1040
	for _, c := range []struct {
		name, code, cold string
		want             []uint64
	}{
		{"return", "55 488907 5d c3", "", []uint64{5}},
		{"two returns after stores", "7404 488907 c3 488937 c3", "", []uint64{5, 9}},
		{"gcc's canary", "64482b142528000000 7501 c3 e800100000", "", []uint64{9}},
		{"clang's canary", "64488b042528000000 483b442408 7501 c3 e800100000", "", []uint64{14}},
		{"return that passes no canary", "740b 64482b142528000000 7501 c3 e800100000", "", []uint64{11, 13}},
		{"jump round a USDT marker", "488907 753b 5b c3", "90 ebc2", []uint64{3}},
		{"jump to more work", "488907 753b 5b c3", "488937 c3", []uint64{6, 0x43}},
		{"jump before the last store", "7500 488907 c3", "", []uint64{5}},
		{"jump before the last call", "7500 e800100000 c3", "", []uint64{7}},
		{"return behind a switch", "ffe0 488907 c3", "", []uint64{5}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := Exits(start, []Code{{start, assemble(t, c.code)}, {coldStart, assemble(t, c.cold)}})
			for i := range got {
				got[i] -= start
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got exits %d, want %d", got, c.want)
			}
		})
	}
}

func TestFollowRefusesCodeWhoseInstructionsAreInDoubt(t *testing.T) {
	for name, code := range map[string]string{
		"unknown instruction":      "55 06 c3",
		"cut short":                "55 e80010",
		"jump into an instruction": "7401 488907 c3",
	} {
		if _, ok := Follow(Code{0x1000, assemble(t, code)}); ok {
			t.Errorf("%s: the code was accepted", name)
		}
	}
}

func TestAddressesAreFoundInFixedAndMovableCode(t *testing.T) {
	code := Code{0x1000, assemble(t, "bf00300000 488d3df41f0000 e9ef0f0000")}
	flow, ok := Follow(code)
	if !ok || !slices.Equal(flow.Mentions, []uint64{0x3000, 0x3000}) || !slices.Equal(flow.Jumps, []uint64{0x2000}) {
		t.Errorf("got %x, %v", flow, ok)
	}
	if got := MayMention(code, 0x3000); !slices.Equal(got, []uint64{0x1001, 0x1008}) {
		t.Errorf("got places %x", got)
	}
}

func TestManyIndirectJumpsTakeLittleMemory(t *testing.T) {
	code := Code{0x1000, assemble(t, strings.Repeat("ffe0", 4000)+"c3")}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	exits := Exits(code.Start, []Code{code})
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; len(exits) != 1 || used > 16<<20 {
		t.Errorf("%d exits, for %d bytes", len(exits), used)
	}
}
