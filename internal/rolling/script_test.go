package rolling

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const toUnix = int64(1e18)

// A script writes made-up segments of one second each, as the recorder would.
type script struct {
	*Buffer
	t       *testing.T
	packer  *capture.Packer
	now     int64
	records []byte
	random  *rand.ChaCha8
}

func newScript(t *testing.T, options Options) *script {
	t.Helper()
	buffer, err := New(options)
	must(t, err)
	packer, err := capture.NewPacker()
	must(t, err)
	return &script{Buffer: buffer, t: t, packer: packer, now: 1000e9, random: rand.NewChaCha8([32]byte{})}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// add takes a process's handle, which is its pid too.
func (s *script) add(pid uint32, kind record.Kind, fields record.Fields, tail []byte) {
	envelope := record.Envelope{Process: pid, Thread: pid, Call: 1, Time: s.now + 5e8}
	put := func(kind record.Kind, fields record.Fields, tail []byte) {
		envelope.Kind = kind
		s.records = append(s.records, record.New(envelope, fields, tail)...)
	}
	if pid != 0 {
		info, err := json.Marshal(record.ProcessInfo{Host: "made-up", PID: int(pid), Attached: 1000e9})
		must(s.t, err)
		put(record.DefineProcess, nil, info)
		put(record.DefineCall, nil, []byte("call"))
	}
	put(kind, fields, tail)
}

func (s *script) launch(pid uint32) {
	s.add(pid, record.Launch, record.Fields{record.LaunchStream: 7}, nil)
}

func (s *script) note(pid uint32, code, message string) {
	s.add(pid, record.Note, nil, record.NoteInfo{Code: code, Message: message}.Encode())
}

// pad adds bytes that do not compress, in a record that no decoder knows.
func (s *script) pad(size int) {
	noise := make([]byte, size)
	_, _ = s.random.Read(noise)
	s.add(0, 60000, nil, noise)
}

// run ends some segments, and returns the stalls that they bring.
func (s *script) run(seconds int, each func()) (stalls []*Stall) {
	s.t.Helper()
	for range seconds {
		if each != nil {
			each()
		}
		for source := range record.Sources {
			s.records = append(s.records, record.New(record.Envelope{Kind: record.Watermark, Source: source, Time: s.now + 1e9}, nil, nil)...)
		}
		_, err := s.Write(packAt(s.packer, s.now, toUnix, s.records))
		must(s.t, err)
		s.now, s.records = s.now+1e9, nil
		if stall := s.TakeStall(); stall != nil {
			stalls = append(stalls, stall)
		}
	}
	return stalls
}

func (s *script) recent() map[event.Kind][]event.Event {
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	return s.read(s.Recent(ctx))
}

func (s *script) read(w *Window) map[event.Kind][]event.Event {
	s.t.Helper()
	pieces, err := w.Capture()
	must(s.t, err)
	reader, err := decode.NewReader(bytes.NewReader(bytes.Join(pieces, nil)))
	must(s.t, err)
	all := map[event.Kind][]event.Event{}
	for {
		e, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(s.t, err)
		all[e.Kind] = append(all[e.Kind], *e)
	}
}

func names(events []event.Event) (all []string) {
	for _, e := range events {
		all = append(all, e.Name)
	}
	return all
}

func countOf(events []event.Event, pid int) (n int) {
	for _, e := range events {
		if e.Process.ID.PID == pid {
			n++
		}
	}
	return n
}

var usual = Options{Keep: 5 * time.Second, MaxBytes: 1 << 20, Stall: 20 * time.Second}
