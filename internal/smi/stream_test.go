package smi

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

var (
	gpu    = event.Agent{ID: 0xb26e}
	digits = event.Agent{ID: 0x1234}
	stream = Stream{PageSize: 4096, IsGPU: func(id uint32) bool { return id == digits.ID }}
	page   = event.Some[uint64](0x7f0000000000)
	some   = event.Some[uint64]
)

// at returns a line of pid 42 at time 1000.
func at(l Line) Line {
	l.Time, l.PID = event.Some[int64](1000), 42
	return l
}

var streamLines = map[string]Line{
	"1 2a:python3 a:b":                {Kind: VMFault, TID: 42, Text: "python3 a:b"},
	"2 100000010:1f":                  {Kind: ThermalThrottle, Mask: 0x100000010, Count: some(31)},
	"3 a":                             {Kind: PreReset, Count: some(10)},
	"3 1 ":                            {Kind: PreReset, Count: some(1)},
	"4 1 job hang on ring:comp_1.0.0": {Kind: PostReset, Count: some(1), Text: "job hang on ring:comp_1.0.0"},
	"c 42 python3":                    {Kind: ProcessStart, TID: 0x42, Text: "python3"},
	"d 2a pt main":                    {Kind: ProcessEnd, TID: 42, Text: "pt main"},

	"5 1000 -42 @7f0000000(200) 0->b26e b26e:ffffffff 0": at(Line{Kind: MigrateStart, GPU: gpu, To: gpu, Address: page, Bytes: some(2 << 20), Trigger: "prefetch"}),
	"6 1000 -42 @7f0000000(140000) b26e->0 2":            at(Line{Kind: MigrateEnd, GPU: gpu, From: gpu, Address: page, Bytes: some(5 << 30), Trigger: "cpu_fault"}),
	"6 1000 -42 @7f0000000(1) 1234->b26e 3 0":            at(Line{Kind: MigrateEnd, GPU: gpu, From: digits, To: gpu, Address: page, Bytes: some(4096), Trigger: "ttm_eviction"}),
	"6 1000 -42 @7f0000000(1) 0->b26e 1 -14":             at(Line{Kind: MigrateEnd, GPU: gpu, To: gpu, Address: page, Bytes: some(4096), Trigger: "gpu_fault", Error: -14}),
	"7 1000 -42 @7f0000000(b26e) W":                      at(Line{Kind: PageFaultStart, GPU: gpu, Address: page, Access: "write"}),
	"7 1000 -42 @7f0000000(b26e) R":                      at(Line{Kind: PageFaultStart, GPU: gpu, Address: page, Access: "read"}),
	"8 1000 -42 @7f0000000(b26e) M":                      at(Line{Kind: PageFaultEnd, GPU: gpu, Address: page, Outcome: "migrated"}),
	"8 1000 -42 @7f0000000(b26e) U":                      at(Line{Kind: PageFaultEnd, GPU: gpu, Address: page, Outcome: "mapped"}),
	"9 1000 -42 b26e 1":                                  at(Line{Kind: QueueEviction, GPU: gpu, Trigger: "userptr"}),
	"9 1000 -42 b26e 10":                                 at(Line{Kind: QueueEviction, GPU: gpu, Trigger: "unknown_10"}),
	"a 1000 -42 b26e":                                    at(Line{Kind: QueueRestore, GPU: gpu}),
	"a 1000 -42 b26e 0":                                  at(Line{Kind: QueueRestore, GPU: gpu}),
	"a 1000 -42 b26e \x00":                               at(Line{Kind: QueueRestore, GPU: gpu}),
	"a 1000 -42 b26e R":                                  at(Line{Kind: Rescheduled, GPU: gpu}),
	"b 1000 -42 @7f0000000(100000) b26e 2":               at(Line{Kind: Unmap, GPU: gpu, Address: page, Bytes: some(4 << 30), Trigger: "cpu_unmap"}),
	"c 1000 -42 17":                                      at(Line{Kind: Dropped, Count: some(17)}),
	"e 1000 -42 17":                                      at(Line{Kind: Dropped, Count: some(17)}),
	"e 1000 -42 b26e":                                    at(Line{Kind: Rescheduled, GPU: gpu}),
	"e 1000 -42 1234":                                    at(Line{Kind: Rescheduled, GPU: digits}),
}

func TestEveryShapeOfTheStreamIsRead(t *testing.T) {
	for text, want := range streamLines {
		if diff := cmp.Diff(want, stream.Parse(text)); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestAnUnknownLineKeepsOnlyItsTextAndItsOwner(t *testing.T) {
	for _, text := range []string{
		"1f 1000 -42 new thing", "105 1000 -42", "9 1000 -42 b26e", "9 1000 -42 b26e 1 more", "7 1000 -42 @1(b26e) M",
		"b 1000 -42 @fffffffffffffff(1) b26e 0", "b 1000 -42 @fffffffffffff(2) b26e 0",
	} {
		if diff := cmp.Diff(at(Line{Text: text}), stream.Parse(text)); diff != "" {
			t.Error(diff)
		}
	}
	for _, text := range []string{"", "1f what", "101 2a:x", "9 b26e 1", "9 99999999999999999999 -42 b26e 1", "loss 0.3"} {
		if diff := cmp.Diff(Line{Text: text}, stream.Parse(text)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestPagesHaveTheMachinesSize(t *testing.T) {
	l := Stream{PageSize: 64 << 10}.Parse("b 1 -1 @10(2) b26e 0")
	if l.Address != some(1<<20) || l.Bytes != some(128<<10) {
		t.Errorf("%+v", l)
	}
}

func TestLinesAreTheSameHoweverReadsSplitThem(t *testing.T) {
	const text = "9 1 -2 b26e 1\na 3 -2 b26e \x00\n\nb 4 -2 @1(1) b26e 0\n9 5"
	for size := 1; size <= len(text); size++ {
		var got []string
		s := Splitter{Ends: "\n"}
		for i := 0; i < len(text); i += size {
			s.Split([]byte(text[i:min(i+size, len(text))]), func(line string) { got = append(got, line) })
		}
		if diff := cmp.Diff([]string{"9 1 -2 b26e 1", "a 3 -2 b26e ", "b 4 -2 @1(1) b26e 0"}, got); diff != "" {
			t.Fatalf("%d at a time: %s", size, diff)
		}
	}
}

// FuzzParse checks that whatever is read from either text survives being written to the log.
func FuzzParse(f *testing.F) {
	for text := range streamLines {
		f.Add(text)
	}
	for text := range logLines {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, l := range []Line{stream.Parse(text), parseLog(text)} {
			written := string(AppendLog(nil, &l))
			if written == "" {
				continue
			}
			l.PID, l.Bytes.OK = 0, l.Bytes.Value != 0
			l.Trigger, _, _ = strings.Cut(l.Trigger, "_")
			back := parseLog(strings.TrimPrefix(written, logPrefix))
			back.Trigger, _, _ = strings.Cut(back.Trigger, "_")
			if back != l {
				t.Errorf("%q: %s", written, cmp.Diff(l, back))
			}
		}
		if file, err := Open(strings.NewReader(text), len(text)+1); err == nil {
			if _, err := file.Next(); err != nil {
				t.Errorf("a file with no event opened: %v", err)
			}
		}
	})
}
