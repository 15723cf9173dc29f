package generated

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// bootedFor is the true time at which the job starts, and bootedAt is true time 0 as Unix time.
	bootedFor = int64(time.Hour)
	bootedAt  = int64(1_800_000_000 * time.Second)
	// Segments are cut as gtrace cuts them.
	segmentLength = int64(250 * time.Millisecond)
	batchSize     = 256
)

// A host writes one capture, by its own clock.
type host struct {
	name  string
	clock Clock
	file  *os.File
	out   *capture.Writer
	// definitions start each segment, and pending waits until no rank can have an earlier record.
	definitions       []func(now int64) record.Record
	pending           []record.Record
	segmentBegan, now int64
}

func newHost(folder string, index int, clock Clock) (*host, error) {
	h := &host{name: fmt.Sprintf("node%d", index), clock: clock}
	var err error
	if h.file, err = os.Create(filepath.Join(folder, h.name+".gtrace")); err != nil {
		return nil, err
	}
	for kind, name := range functions {
		h.define(record.Envelope{Kind: record.DefineCall, Call: uint16(kind)}, nil, name)
	}
	h.out, err = capture.NewWriter(h.file)
	return h, err
}

func (h *host) define(e record.Envelope, fields record.Fields, tail string) {
	h.definitions = append(h.definitions, func(now int64) record.Record {
		e.Time = now
		return record.New(e, fields, []byte(tail))
	})
}

func (h *host) add(rank, size int, device bool) *recorder {
	r := &recorder{host: h, handle: uint32(rank + 1), device: device}
	info, _ := json.Marshal(record.ProcessInfo{ // it always encodes
		Host: h.name, PID: 1000 + rank, Command: "train", Attached: bootedFor,
		Environment: map[string]string{"RANK": strconv.Itoa(rank), "WORLD_SIZE": strconv.Itoa(size)},
	})
	h.define(record.Envelope{Kind: record.DefineProcess, Process: r.handle}, nil, string(info))
	for handle, name := range kernels {
		h.define(record.Envelope{Kind: record.DefineAddress, Process: r.handle},
			record.Fields{record.AddressValue: handle, record.AddressFlags: record.AddressLookedUp | record.AddressStartsSymbol}, "\x00"+name)
	}
	return r
}

func (h *host) boot(truth int64) int64 {
	return truth + int64(float64(truth-bootedFor)*h.clock.PPM/1e6)
}

func (h *host) unix(boot int64) uint64 { return uint64(boot + bootedAt + int64(h.clock.Ahead)) }

func (h *host) flush(until int64) {
	slices.SortStableFunc(h.pending, func(a, b record.Record) int { return cmp.Compare(a.Time(), b.Time()) })
	n := 0
	for ; n < len(h.pending) && h.pending[n].Time() < until; n++ {
		if h.now = h.pending[n].Time(); h.out.Empty() || h.out.Full() || h.now-h.segmentBegan > segmentLength {
			h.beginSegment()
		}
		if h.out.Append(h.pending[n]); n%batchSize == 0 {
			h.mark(record.Watermark, nil)
		}
	}
	h.pending = slices.Delete(h.pending, 0, n)
}

func (h *host) mark(kind record.Kind, fields record.Fields) {
	h.out.Append(record.New(record.Envelope{Kind: kind, Time: h.now}, fields, nil))
}

func (h *host) beginSegment() {
	_ = h.out.Cut() // a failure stays until Close
	h.segmentBegan = h.now
	h.mark(record.Clock, record.Fields{record.ClockUnix: h.unix(h.now)})
	for _, d := range h.definitions {
		h.out.Append(d(h.now))
	}
}

func (h *host) close() error {
	h.flush(math.MaxInt64)
	h.mark(record.End, nil)
	return errors.Join(h.out.Close(), h.file.Close())
}
