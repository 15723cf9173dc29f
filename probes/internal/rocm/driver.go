//go:build linux

package rocm

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kfd"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/smi"
)

// A driver is as much of KFD as could be opened. Any of its parts may be nil.
type driver struct {
	device *kfd.Device
	clocks *clocks
	events *smi.Listener
	notes  []record.NoteInfo
}

func openDriver(sysfs string, pid int) (*kfd.Device, []kfd.GPU, error) {
	gpus, err := kfd.Topology(sysfs)
	if err != nil {
		return nil, nil, err
	}
	if len(gpus) == 0 {
		return nil, nil, fmt.Errorf("its topology under %s has no GPU that gtrace may use", sysfs)
	}
	device, err := kfd.Open(pid)
	return device, gpus, err
}

func noDriver(err error) record.NoteInfo {
	return record.NoteInfo{
		Code:    "no_kfd",
		Message: fmt.Sprintf("page faults, migrations and evictions are not seen, nor most times of the GPU's clock: %v", err),
		Cure:    "give gtrace /dev/kfd, and the host's /sys with --sysfs",
	}
}

func startDriver(out *recorder.Recorder, sysfs string, pid int) *driver {
	device, gpus, err := openDriver(sysfs, pid)
	if err != nil {
		return &driver{notes: []record.NoteInfo{noDriver(err)}}
	}
	d := &driver{device: device, clocks: startClocks(device, gpus)}
	if d.events, err = smi.Listen(out, device, gpus); err != nil {
		d.events, d.notes = nil, []record.NoteInfo{noEvents(err)}
	}
	return d
}

func noEvents(err error) record.NoteInfo {
	return record.NoteInfo{Code: "no_kfd_events", Message: fmt.Sprintf("page faults, migrations and evictions are not seen: %v", err)}
}

func (d *driver) follow(handle uint32, pid int) {
	if d.events != nil {
		d.events.Follow(handle, pid)
	}
}

func (d *driver) forget(handle uint32) {
	if d.events != nil {
		d.events.Forget(handle)
	}
}

func (d *driver) close() {
	if d.events != nil {
		d.events.Close()
	}
	if d.device != nil {
		d.clocks.close()
		d.device.Close()
	}
}
