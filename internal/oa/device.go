// Package oa reads the counters of the observation architecture (OA) of Intel's GPUs, as the i915
// driver streams them and as i915-perf-recorder saves them, and credits them to GPU contexts.
package oa

import "time"

// A Platform is a family of GPUs whose reports read alike.
type Platform struct {
	Name       string
	Generation int
	// TimestampHz is 0 where it differs between machines, so that only the kernel can tell.
	TimestampHz uint64
}

// platforms is indexed by the high byte of a PCI device id.
var platforms = map[uint32]Platform{
	0x16: {"Broadwell", 8, 12_500_000},
	0x22: {"Cherry View", 8, 12_500_000},
	0x19: {"Skylake", 9, 12_000_000},
	0x31: {"Gemini Lake", 9, 19_200_000},
	0x59: {"Kaby Lake", 9, 12_000_000},
	0x87: {"Amber Lake", 9, 12_000_000},
	0x3e: {"Coffee Lake", 9, 12_000_000},
	0x9b: {"Comet Lake", 9, 12_000_000},
	0x5a: {"Cannon Lake", 10, 0},
	0x8a: {"Ice Lake", 11, 0},
	0x45: {"Elkhart Lake", 11, 0},
	0x4e: {"Jasper Lake", 11, 0},
	0x9a: {"Tiger Lake", 12, 0},
	0x4c: {"Rocket Lake", 12, 0},
	0x49: {"DG1", 12, 0},
	0x46: {"Alder Lake", 12, 0},
	0xa7: {"Raptor Lake", 12, 0},
}

// Supported names the range of PlatformOf, for messages.
const Supported = "Broadwell to Raptor Lake, and DG1"

// PlatformOf returns the platform of a PCI device id, if its reports are in Format.
func PlatformOf(device uint32) (Platform, bool) {
	switch device {
	case 0x0a84, 0x1a84, 0x1a85, 0x5a84, 0x5a85: // these share their high bytes with other platforms
		return Platform{"Broxton", 9, 19_200_000}, true
	}
	platform, ok := platforms[device>>8]
	return platform, ok
}

// A Device is what must be known of a GPU to make counters of its reports.
type Device struct {
	Platform
	// EUs is the number of execution units, or 0 if the metric set does not count their activity.
	EUs int
}

// PlausibleHz reports whether a rate can be that of a GPU's timestamps.
func PlausibleHz(hz uint64) bool { return hz >= 1e6 && hz <= 1e9 }

// Duration converts ticks of the timestamp.
func (d Device) Duration(ticks int64) time.Duration {
	hz := int64(d.TimestampHz)
	return time.Duration(ticks/hz*1e9 + ticks%hz*1e9/hz)
}
