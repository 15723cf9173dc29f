//go:build linux

package gvt

import (
	"errors"
	"fmt"
	"math/bits"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/oa"
	"github.com/gtrace/gtrace/probes/internal/counters/render"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// From i915_drm.h.
const (
	ioctlGetParam = 0xc0106446
	ioctlPerfOpen = 0x40106476

	paramEUTotal            = 34
	paramTimestampFrequency = 51

	flagCloseOnExec = 1
	flagNonBlocking = 2

	propertySampleOA  = 2
	propertyMetricSet = 3
	propertyFormat    = 4
	propertyExponent  = 5
)

// longestPeriod is the most time between two reports. The GPU adds one at each context switch.
const longestPeriod = 10 * time.Millisecond

// openStream may return a problem beside a stream.
func openStream(machine source.Machine, address string) (*stream, error) {
	folder := machine.Device(address)
	id, _ := source.Number(folder, "device")
	platform, known := oa.PlatformOf(uint32(id))
	if !known {
		return nil, &counter.Problem{
			Code:    "oa_unsupported",
			Message: fmt.Sprintf("gtrace reads the OA counters of %s, and %s is device %#04x", oa.Supported, address, id),
			Cure:    "use --vgpu all for each process's use of it",
		}
	}
	set, err := chooseMetricSet(folder, address)
	if err != nil {
		return nil, err
	}
	node, err := render.Open(folder)
	if err != nil {
		return nil, err
	}
	defer node.Close() // the stream holds the device by itself
	device := oa.Device{Platform: platform}
	// The parameter came with Linux 4.16, before any platform whose rate varies.
	if hz, err := getParam(node, paramTimestampFrequency); err == nil && oa.PlausibleHz(uint64(hz)) {
		device.TimestampHz = uint64(hz)
	} else if device.TimestampHz == 0 {
		return nil, fmt.Errorf("the kernel does not tell the rate of the timestamps of %s", address)
	}
	remark := set.whyNoEUs(address)
	if remark == nil {
		if device.EUs, err = getParam(node, paramEUTotal); err != nil {
			remark = fmt.Errorf("count the execution units of %s: %w", address, err)
		}
	}
	fd, err := perfOpen(node, set.id, device.TimestampHz)
	if err != nil {
		return nil, whyRefused(address, err)
	}
	return startStream(machine.Sysfs, address, fd, device), remark
}

func getParam(node render.Node, param int32) (int, error) {
	request := struct {
		param int32
		value *int32
	}{param, new(int32)}
	_, err := node.Ioctl(ioctlGetParam, unsafe.Pointer(&request))
	return int(*request.value), err
}

func perfOpen(node render.Node, set, timestampHz uint64) (fd int, err error) {
	// The period is 2^(exponent+1) ticks.
	exponent := uint64(bits.Len64(timestampHz/uint64(time.Second/longestPeriod)) - 2)
	properties := [][2]uint64{{propertySampleOA, 1}, {propertyMetricSet, set}, {propertyFormat, oa.Format}, {propertyExponent, exponent}}
	request := struct {
		flags, count uint32
		properties   *[2]uint64
	}{flagCloseOnExec | flagNonBlocking, uint32(len(properties)), &properties[0]}
	return node.Ioctl(ioctlPerfOpen, unsafe.Pointer(&request))
}

func whyRefused(address string, err error) error {
	switch {
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return &counter.Problem{
			Code: "needs_root", Message: "the OA counters of " + address + " need root",
			Cure: "run gtrace with sudo, or set the sysctl dev.i915.perf_stream_paranoid to 0",
		}
	case errors.Is(err, unix.EBUSY):
		return &counter.Problem{
			Code: "oa_busy", Message: "another program has the OA stream of " + address + ", of which there is only one",
			Cure: "stop the other profiler, such as i915-perf-recorder, gputop or another gtrace",
		}
	}
	return fmt.Errorf("open the OA stream of %s: %w", address, err)
}
