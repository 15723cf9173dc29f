//go:build linux

package kfd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	devicePath = "/dev/kfd"

	getClockCounters = 0xc0284b05
	openSMIEvents    = 0xc0084b1f
)

// A Device is gtrace's own handle on the driver. It is safe for concurrent use, until Close.
type Device struct{ fd int }

// Open opens the driver. Where gtrace's /dev lacks it, as in a container, it takes the device of the
// process with this pid, unless that is 0.
func Open(pid int) (*Device, error) {
	fd, err := unix.Open(devicePath, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) && pid != 0 {
		fd, err = openUnder(fmt.Sprintf("/proc/%d/root", pid))
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", devicePath, err)
	}
	return &Device{fd: fd}, nil
}

// openUnder opens a job's device. The job chooses what is at that path, and opening a device can act
// on it, so the file is looked at first and then opened through the same descriptor.
func openUnder(root string) (int, error) {
	handle, err := unix.Open(root+devicePath, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil {
		return -1, err
	}
	devices, err := os.ReadFile("/proc/devices")
	if err != nil {
		return -1, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFCHR || !isDriver(string(devices), unix.Major(stat.Rdev)) {
		return -1, fmt.Errorf("gtrace has none, and %s%s is not AMD's driver", root, devicePath)
	}
	return unix.Open(fmt.Sprintf("/proc/self/fd/%d", handle), unix.O_RDWR|unix.O_CLOEXEC, 0)
}

// isDriver reports whether the text of /proc/devices gives this character major to KFD.
func isDriver(devices string, major uint32) bool {
	characters, _, _ := strings.Cut(devices, "Block devices:")
	for line := range strings.Lines(characters) {
		if slices.Equal(strings.Fields(line), []string{strconv.Itoa(int(major)), "kfd"}) {
			return true
		}
	}
	return false
}

// Clock returns a GPU's clock, and the moment at which it was read on the clock of kernel.Now.
func (d *Device) Clock(gpuID uint32) (ticks uint64, boottime int64, err error) {
	args := struct {
		ticks, monotonicRaw, boottime, frequency uint64
		gpuID, _                                 uint32
	}{gpuID: gpuID}
	if err := d.ioctl(getClockCounters, unsafe.Pointer(&args)); err != nil {
		return 0, 0, fmt.Errorf("read the clock of GPU %d: %w", gpuID, err)
	}
	if args.ticks == 0 {
		return 0, 0, fmt.Errorf("read the clock of GPU %d: the driver does not give gtrace that GPU", gpuID)
	}
	return args.ticks, int64(args.boottime), nil
}

// Events returns a descriptor from which to read a GPU's SMI events, those of every process. It does
// not block, and is the caller's to close.
func (d *Device) Events(gpuID uint32) (fd int, err error) {
	args := struct{ gpuID, fd uint32 }{gpuID: gpuID}
	if err := d.ioctl(openSMIEvents, unsafe.Pointer(&args)); err != nil {
		return -1, fmt.Errorf("open the events of GPU %d: %w", gpuID, err)
	}
	fd = int(args.fd)
	unix.CloseOnExec(fd)
	// Each bit selects an event, and the last asks for other processes' too. Events that gtrace does
	// not know yet are wanted as well.
	mask := binary.NativeEndian.AppendUint64(nil, ^uint64(0))
	if _, err = unix.Write(fd, mask); err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("select the events of GPU %d: %w", gpuID, err)
	}
	return fd, nil
}

func (d *Device) ioctl(request uintptr, args unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(d.fd), request, uintptr(args)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// Close lets go of the driver.
func (d *Device) Close() error { return unix.Close(d.fd) }
