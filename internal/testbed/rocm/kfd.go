//go:build linux

package rocm

import (
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// The requests that testdata/rocm/machine/enter.c traps.
const (
	ioctlGetVersion       = 0x80084b01
	ioctlGetClockCounters = 0xc0284b05
	ioctlSMIEvents        = 0xc0084b1f
)

type versionArguments struct{ Major, Minor uint32 }

type clockArguments struct {
	GPUTicks, MonotonicRaw, BootTime, Frequency uint64
	GPUID, _                                    uint32
}

type smiArguments struct{ GPUID, FD uint32 }

// answer plays the driver for a command on the machine.
func (m *Machine) answer(call trappedCall) reply {
	var result int
	var err error
	switch {
	case call.number == unix.SYS_OPENAT && opensKFD(call):
		result, err = openKFD(call)
	case call.number == unix.SYS_IOCTL && call.fileName(call.arguments[0]) == "/memfd:kfd (deleted)":
		err = m.ioctl(call)
	default:
		return passToKernel
	}
	if err != nil {
		errno := unix.EIO
		errors.As(err, &errno)
		return failWith(errno)
	}
	return reply{value: int64(result)}
}

func opensKFD(call trappedCall) bool {
	const wanted = "/dev/kfd\x00"
	path := make([]byte, len(wanted))
	return call.read(call.arguments[1], path) == nil && string(path) == wanted
}

func openKFD(call trappedCall) (int, error) {
	fd, err := unix.MemfdCreate("kfd", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	return call.giveFile(fd, uint32(call.arguments[2])&unix.O_CLOEXEC)
}

func (m *Machine) ioctl(call trappedCall) error {
	switch uint32(call.arguments[1]) {
	case ioctlGetVersion:
		return update(call, func(version *versionArguments) error {
			*version = versionArguments{Major: 1, Minor: 14}
			return nil
		})
	case ioctlGetClockCounters:
		return update(call, readClocks)
	case ioctlSMIEvents:
		return update(call, func(smi *smiArguments) error { return m.openSMI(call, smi) })
	}
	return unix.ENOTTY
}

// update lets change work on the structure that an ioctl points at.
func update[T any](call trappedCall, change func(*T) error) error {
	var arguments T
	data := make([]byte, binary.Size(arguments))
	if err := call.read(call.arguments[2], data); err != nil {
		return err
	}
	if _, err := binary.Decode(data, binary.NativeEndian, &arguments); err != nil {
		return err
	}
	if err := change(&arguments); err != nil {
		return err
	}
	if _, err := binary.Encode(data, binary.NativeEndian, arguments); err != nil {
		return err
	}
	return call.write(call.arguments[2], data)
}

// readClocks gives 0 ticks and no error for an unknown GPU, as the driver does.
func readClocks(clocks *clockArguments) error {
	now := Now()
	clocks.GPUTicks, clocks.BootTime, clocks.Frequency = 0, uint64(now), 1e9
	clocks.MonotonicRaw = uint64(readClock(unix.CLOCK_MONOTONIC_RAW))
	if gpu := indexOfGPU(clocks.GPUID); gpu >= 0 {
		clocks.GPUTicks = GPUs[gpu].Ticks(now)
	}
	return nil
}

func indexOfGPU(id uint32) int {
	return slices.IndexFunc(GPUs, func(gpu GPU) bool { return gpu.ID == id })
}
