package decode

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func TestHugeRecordIsDamage(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.write(record.DefineThread, 0, nil, strings.Repeat("a", maxRecordSize))
	r, err := NewReader(bytes.NewReader(s.bytes()))
	for err == nil {
		_, err = r.Read()
	}
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "more than 512 KB") {
		t.Error(err)
	}
}

func TestHugeFrameIsCut(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.write(record.DefineFrame, 0, nil, strings.Repeat("a", 100<<10))
	s.write(record.DefineStack, 0, nil, "\x00\x00\x00\x00")
	s.write(record.DefineCall, 1, nil, "call")
	s.write(record.Stack, 0, nil, "")
	s.write(record.Launch, 1, nil, "")
	if stack := s.decoded().of(event.KindKernel)[0].Stack; len(stack) != 1 || len(stack[0]) != 16<<10 {
		t.Errorf("%d frames, of %d bytes", len(stack), len(strings.Join(stack, "")))
	}
}

func TestTablesAreSweptInACaptureWithoutClocks(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.write(record.DefineAddress, 0, record.Fields{record.AddressValue: 0x500}, "app\x00kernel")
	for address := range uint64(1 << 17) {
		s.write(record.DefineAddress, 0, record.Fields{record.AddressValue: 1<<32 + address}, "")
	}
	for filler := strings.Repeat("a", 256<<10); s.now < 1e9+maxUnswept; s.now += int64(len(filler)) {
		if err := s.out.Cut(); err != nil {
			t.Fatal(err)
		}
		s.write(record.DefineThread, 0, nil, filler)
	}
	s.write(record.DefineCall, 1, nil, "call")
	s.write(record.Launch, 1, record.Fields{record.LaunchCaller: 0x500}, "")
	if e := s.decoded().of(event.KindKernel)[0]; e.Name == "kernel" {
		t.Error("the table of addresses was kept whole")
	}
}
