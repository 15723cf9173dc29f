//go:build linux

package xe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/gtrace/gtrace/probes/internal/counters/render"
)

// From xe_drm.h.
const (
	ioctlDeviceQuery = 0xc0286440

	queryEngines, engineSize = 0, 32
	queryGTs, gtSize         = 3, 96
)

// classNames is indexed by DRM_XE_ENGINE_CLASS.
var classNames = [...]string{"render", "copy", "video", "video_enhance", "compute"}

var native = binary.NativeEndian

type engine struct {
	class, instance, gt uint16
	// hz is the rate of its ticks: that of its GT's reference clock.
	hz uint32
}

func findEngines(device string) (engines []engine, _ error) {
	node, err := render.Open(device)
	if err != nil {
		return nil, err
	}
	defer node.Close()
	gts, err := query(node, queryGTs, gtSize)
	if err != nil {
		return nil, fmt.Errorf("ask xe for its GTs: %w", err)
	}
	rates := map[uint16]uint32{}
	for _, gt := range gts {
		rates[native.Uint16(gt[4:])] = native.Uint32(gt[12:])
	}
	listed, err := query(node, queryEngines, engineSize)
	if err != nil {
		return nil, fmt.Errorf("ask xe for its engines: %w", err)
	}
	for _, item := range listed {
		e := engine{class: native.Uint16(item), instance: native.Uint16(item[2:]), gt: native.Uint16(item[4:])}
		if e.hz = rates[e.gt]; e.hz > 0 && int(e.class) < len(classNames) {
			engines = append(engines, e)
		}
	}
	if engines == nil {
		return nil, errors.New("xe lists no engine with a clock")
	}
	return engines, nil
}

// query returns the items of an answer that starts with their count. A first call gives its size.
func query(node render.Node, what uint32, itemSize int) ([][]byte, error) {
	const countSize, maxSize = 8, 64 << 10
	request := struct {
		_          uint64
		what, size uint32
		data       *byte
		_          [2]uint64
	}{what: what}
	if _, err := node.Ioctl(ioctlDeviceQuery, unsafe.Pointer(&request)); err != nil {
		return nil, err
	}
	if request.size < countSize || request.size > maxSize || int(request.size-countSize)%itemSize != 0 {
		return nil, fmt.Errorf("the answer has %d bytes", request.size)
	}
	answer := make([]byte, request.size)
	request.data = &answer[0]
	if _, err := node.Ioctl(ioctlDeviceQuery, unsafe.Pointer(&request)); err != nil {
		return nil, err
	}
	items := slices.Collect(slices.Chunk(answer[countSize:], itemSize))
	return items[:min(len(items), int(native.Uint32(answer)))], nil
}
