package generated

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
)

// wallTimes are the fields that a host's wall clock gave.
var wallTimes = map[record.Kind][]record.Field{
	record.Clock:        {record.ClockUnix},
	record.AgentChannel: {record.ChannelStartSeen, record.ChannelStopSeen},
	record.AgentWork:    {record.WorkStart, record.WorkEnd},
}

// Skew rewrites a real capture of an NVIDIA job as a host with another clock would have recorded it.
func Skew(path string, clock Clock) error {
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	in, err := capture.NewReader(bytes.NewReader(original))
	if err != nil {
		return err
	}
	var skewed bytes.Buffer
	out, err := capture.NewWriter(&skewed)
	if err != nil {
		return err
	}
	s := skew{Clock: clock}
	for err == nil {
		var records []byte
		for records, err = in.Next(); err == nil && len(records) > 0; {
			var r record.Record
			if r, records, err = record.Next(records); err == nil {
				out.Append(s.apply(r))
			}
		}
		_ = out.Cut() // a buffer takes all
	}
	if err = errors.Join(err, out.Close()); !errors.Is(err, io.EOF) {
		return err
	}
	return os.WriteFile(path, skewed.Bytes(), 0o644)
}

type skew struct {
	Clock
	// The drift counts from the capture's first clock pair.
	boot, unix int64
}

func (s *skew) drifted(time, since int64) int64 {
	if time == 0 {
		return 0
	}
	return time + int64(float64(time-since)*s.PPM/1e6)
}

func (s *skew) apply(r record.Record) record.Record {
	if s.boot == 0 {
		s.boot, s.unix = r.Time(), int64(r.OrZero(record.ClockUnix))
	}
	fields := record.Fields{}
	for f := range record.Field(record.MaxFields) {
		if value, known := r.Get(f); known {
			fields[f] = value
		}
	}
	for _, f := range wallTimes[r.Kind()] {
		if fields[f] != 0 {
			fields[f] = uint64(s.drifted(int64(fields[f]), s.unix) + int64(s.Ahead))
		}
	}
	e := record.Envelope{Kind: r.Kind(), Source: r.Source(), Call: r.Call(), Process: r.Process(), Thread: r.Thread(), Time: s.drifted(r.Time(), s.boot)}
	return record.New(e, fields, r.Tail())
}
