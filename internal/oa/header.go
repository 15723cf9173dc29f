package oa

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"strings"
)

// The types of record that i915-perf-recorder adds to the kernel's.
const (
	typeVersion = 1<<16 + iota
	typeDevice
	typeTopology
	typeClockPair
)

// Both recorders start with the header of a version record of 16 bytes.
var i915Magic, xeMagic = []byte{0, 0, 1, 0, 0, 0, 16, 0}, []byte{4, 0, 0, 0, 0, 0, 16, 0}

// IsRecording reports whether a file that starts so is i915-perf-recorder's, or xe-perf-recorder's,
// which OpenRecording refuses by name.
func IsRecording(start []byte) bool {
	return bytes.HasPrefix(start, i915Magic) || bytes.HasPrefix(start, xeMagic)
}

var errBadHeader = errors.New("the header of this i915-perf recording is damaged: copy it again from where it was recorded")

// readHeader reads the three records that the recorder always writes first.
func (r *Recording) readHeader() error {
	if start, _ := r.in.Peek(len(xeMagic)); bytes.Equal(start, xeMagic) { // the next read repeats an error
		return errors.New("it is a recording of xe-perf-recorder, and gtrace reads only i915-perf-recorder's: use xe-perf-reader")
	}
	for _, part := range []struct {
		kind uint32
		size int
		read func([]byte) error
	}{{typeVersion, 8, checkVersion}, {typeDevice, 336, r.readDevice}, {typeTopology, 16, r.readTopology}} {
		kind, record, err := r.record()
		if _, damaged := errors.AsType[*DamageError](err); damaged || err == nil && (kind != part.kind || len(record) < headerSize+part.size) {
			return errBadHeader
		} else if err != nil {
			return err
		}
		if err := part.read(record[headerSize:]); err != nil {
			return err
		}
	}
	return nil
}

func checkVersion(body []byte) error {
	if version := little.Uint32(body); version != 1 {
		return fmt.Errorf("it is an i915-perf recording of version %d, and gtrace reads version 1: use i915-perf-reader", version)
	}
	return nil
}

// readDevice reads a struct intel_perf_record_device_info.
func (r *Recording) readDevice(body []byte) error {
	hz, id, format := little.Uint64(body), little.Uint32(body[8:]), little.Uint32(body[32:])
	platform, known := PlatformOf(id)
	if !known || format != Format {
		return fmt.Errorf("it is an i915-perf recording of device %#04x in report format %d, and gtrace reads format %d of %s: use i915-perf-reader",
			id, format, Format, Supported)
	}
	if !PlausibleHz(hz) {
		return errBadHeader
	}
	platform.TimestampHz = hz
	r.device.Platform = platform
	r.metricSet, _, _ = strings.Cut(string(body[36:36+256]), "\x00")
	return nil
}

// readTopology counts the execution units in a struct drm_i915_query_topology_info.
func (r *Recording) readTopology(body []byte) error {
	field := func(i int) int { return int(little.Uint16(body[2*i:])) }
	slices, subslices, subsliceAt, subsliceStride, euAt, euStride := field(1), field(2), field(4), field(5), field(6), field(7)
	masks := body[16:]
	if euStride == 0 || slices > 8*len(masks) || subslices > 8*subsliceStride ||
		subsliceAt+slices*subsliceStride > len(masks) || euAt+slices*subslices*euStride > len(masks) {
		return errBadHeader
	}
	has := func(at, bit int) bool { return masks[at+bit/8]>>(bit%8)&1 != 0 }
	for i := range slices * subslices {
		if slice := i / subslices; has(0, slice) && has(subsliceAt+slice*subsliceStride, i%subslices) {
			for _, mask := range masks[euAt+i*euStride:][:euStride] {
				r.device.EUs += bits.OnesCount8(mask)
			}
		}
	}
	if r.device.EUs == 0 {
		return errBadHeader
	}
	return nil
}

// countsEUs reports whether Intel's definition of a metric set has EuActive and EuStall.
func (p Platform) countsEUs(set string) bool {
	switch set {
	case "TestOa", "ComputeExtra", "PMA_Stall", "STC_PmaStall":
		return false
	case "GpuBusyness":
		return p.Generation >= 12
	case "ComputeExtended":
		return p.Generation < 11
	}
	return !strings.HasPrefix(set, "EuActivity")
}
