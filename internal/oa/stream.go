package oa

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/counter"
)

// A Stream sums the kernel's records by owner, an interval at a time.
type Stream struct {
	device Device
	// last is the baseline, unless reports have been lost since.
	last    report
	hasLast bool

	whole Totals
	parts map[string]Totals
	lost  bool
}

// NewStream returns a Stream that has had no records.
func NewStream(device Device) *Stream { return &Stream{device: device, parts: map[string]Totals{}} }

// Expect gives an owner samples for this interval, even if it does not run.
func (s *Stream) Expect(owner string) {
	if _, ok := s.parts[owner]; !ok {
		s.parts[owner] = Totals{}
	}
}

// Add takes whole records, as one read returns them. What was counted between two reports belongs to
// the earlier one's context, whose VGPU owner names. A context for which it returns "" counts only
// towards Global.
func (s *Stream) Add(records []byte, owner func(Context) string) error {
	for len(records) > 0 {
		kind, size := uint32(0), 0
		if len(records) >= headerSize {
			kind, size = header(records)
		}
		switch {
		case size < headerSize || size > len(records) || kind == typeSample && size != sampleSize:
			s.lose()
			return fmt.Errorf("the OA stream has a record of type %d and %d bytes, in %d that were read", kind, size, len(records))
		case kind == typeSample:
			s.credit(s.device.parse(records), owner)
		case kind == typeReportLost || kind == typeBufferLost:
			s.lose()
		}
		records = records[size:]
	}
	return nil
}

// lose gives up the baseline: who ran after it is not known, nor how often the counters wrapped.
func (s *Stream) lose() { s.lost, s.hasLast = true, false }

func (s *Stream) credit(next report, owner func(Context) string) {
	if s.hasLast && !s.device.adjacent(&s.last, &next) {
		s.lose()
	}
	if s.hasLast {
		counted := s.device.between(&s.last, &next)
		s.whole.Add(counted)
		name := counter.Idle
		if s.last.context != NoContext {
			name = owner(s.last.context)
		}
		if name != "" {
			part := s.parts[name]
			part.Add(counted)
			s.parts[name] = part
		}
	}
	s.last, s.hasLast = next, true
}

// Take ends the interval. If reports were lost in it, the samples cover only the rest.
func (s *Stream) Take(gpu string) (samples []counter.Sample, lost bool) {
	if s.whole.Ticks > 0 {
		s.Expect(counter.Idle)
		samples = s.device.AppendSamples(nil, gpu, counter.Global, s.whole, s.whole)
		for _, owner := range slices.Sorted(maps.Keys(s.parts)) {
			samples = s.device.AppendSamples(samples, gpu, owner, s.parts[owner], s.whole)
		}
		s.whole = Totals{}
		clear(s.parts)
	}
	lost, s.lost = s.lost, false
	return samples, lost
}
