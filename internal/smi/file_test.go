package smi

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

func kindsIn(t *testing.T, text string) (kinds []Kind, _ *File) {
	t.Helper()
	f, err := Open(iotest.OneByteReader(strings.NewReader(text)), 1<<20)
	for err == nil {
		var l Line
		if l, err = f.Next(); err == nil {
			kinds = append(kinds, l.Kind)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatalf("%q: %v", text, err)
	}
	return kinds, f
}

func TestSavedTextsAreReadAsPeopleKeepThem(t *testing.T) {
	for _, clean := range []string{
		"9 1 -2 b26e 1\na 3 -2 b26e\n",
		"ROCr HMM event: 1 QUEUE_EVICTION TTM GPU0(0x10)\nROCr HMM event: 3 QUEUE_RESTORE SVM GPU0(0x10)\n",
	} {
		for _, text := range []string{
			clean, strings.TrimSpace(clean), "\ufeff" + clean,
			strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
			strings.ReplaceAll(clean, "1 ", "1 \t"), strings.ReplaceAll(clean, " ", "\u00a0"), strings.ReplaceAll(clean, "1 ", "\x1b[01;31m\x1b[K1\x1b[m "),
			"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
			"\nstarting\n" + strings.ReplaceAll(clean, "\n", " \n\n3 100 loss 0.25\n"+strings.Repeat("#", 5000)+"\n  "),
		} {
			if kinds, _ := kindsIn(t, text); !cmp.Equal(kinds, []Kind{QueueEviction, QueueRestore}) {
				t.Errorf("%.200q gave %v", text, kinds)
			}
		}
	}
}

func TestWhatIsPassedOverInALogIsCounted(t *testing.T) {
	kinds, f := kindsIn(t, `3 10
[rank0] ROCr HMM event: 1 QUEUE_EVICTION TTM GPU0(0x10)
ROCr HMM event error: Read returned -1, Resource temporarily unavailable (11)
ROCr HMM event: 2 QUEUE_REROCr HMM event: 3 QUEUE_RESTORE SVM GPU0(0x10)
4 10
ROCr HMM event: 4 VMFAULT 
ROCr HMM event: 5 UNMAP_FROM_GPU MMU_NOTIFY GPU0(0x10) [0x1000, 0x1f`)
	if !cmp.Equal(kinds, []Kind{QueueEviction, QueueRestore, Unknown}) || f.Skipped != 5 || f.Torn != 2 || f.ReadErrors != 1 {
		t.Errorf("got %v, with %d skipped, %d torn and %d errors", kinds, f.Skipped, f.Torn, f.ReadErrors)
	}
}

func TestLinesWithNoTimeProveNothingAmongOtherOutput(t *testing.T) {
	if kinds, _ := kindsIn(t, "2 10:1\n3 1 RAS error\n"); !cmp.Equal(kinds, []Kind{ThermalThrottle, PreReset}) {
		t.Error(kinds)
	}
	for _, text := range []string{"", "\n", "step loss\n3 10\n", "15 1000 -42 x\n"} {
		if _, err := Open(strings.NewReader(text), 1<<20); !errors.Is(err, ErrNoEvents) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
