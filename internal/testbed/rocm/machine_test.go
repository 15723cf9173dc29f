//go:build linux

package rocm

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/gtrace/gtrace/internal/testbed"
	"golang.org/x/sys/unix"
)

// The test binary is also the program that runs on the machine.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "kfd-client" {
		if err := kfdClient(os.Args[2], os.Args[3:]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func kfdClient(action string, arguments []string) error {
	kfd, err := unix.Open("/dev/kfd", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	var numbers []uint64
	for _, argument := range arguments {
		number, _ := strconv.ParseUint(argument, 10, 64)
		numbers = append(numbers, number)
	}
	switch action {
	case "clock":
		clocks := clockArguments{GPUID: uint32(numbers[0])}
		_, err := listener(kfd).ioctl(ioctlGetClockCounters, unsafe.Pointer(&clocks))
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(clocks))
	case "smi":
		return printSMIReads(kfd, uint32(numbers[0]), numbers[1])
	default:
		data := make([]byte, 1)
		return trappedCall{tid: uint32(os.Getpid())}.read(uint64(uintptr(unsafe.Pointer(&os.Args))), data)
	}
}

// printSMIReads prints each read on a line of its own, until standard input ends.
func printSMIReads(kfd int, gpuID uint32, mask uint64) error {
	smi := smiArguments{GPUID: gpuID}
	if _, err := listener(kfd).ioctl(ioctlSMIEvents, unsafe.Pointer(&smi)); err != nil {
		return err
	}
	fd, buffer := int(smi.FD), make([]byte, 4096)
	if _, err := unix.Write(fd, binary.NativeEndian.AppendUint64(nil, mask)); err != nil {
		return err
	}
	if _, err := unix.Read(fd, buffer); !errors.Is(err, unix.EAGAIN) {
		return fmt.Errorf("an empty read gave %w", err)
	}
	fmt.Println("open")
	go func() {
		bufio.NewScanner(os.Stdin).Scan()
		os.Exit(0)
	}()
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1) // the read tells
		if length, err := unix.Read(fd, buffer); err == nil {
			fmt.Printf("%q\n", buffer[:length])
		}
	}
}

// An smiReader is a process on a machine with one SMI stream open.
type smiReader struct{ *testbed.Process }

func startSMIReader(t *testing.T, machine *Machine, gpu int, mask uint64) smiReader {
	t.Helper()
	command := machine.Command(os.Args[0], "kfd-client", "smi", fmt.Sprint(GPUs[gpu].ID), fmt.Sprint(mask))
	process := must(testbed.StartProcess(command.Args, nil))(t)
	t.Cleanup(func() { check(t, process.Kill()) })
	check(t, process.Await("open", time.Minute, func(lines []string) bool { return len(lines) > 0 && lines[0] == "open" }))
	return smiReader{process}
}

// reads waits until the stream has given the bytes last, and returns what each read gave.
func (r smiReader) reads(t *testing.T, last string) (reads []string) {
	t.Helper()
	check(t, r.Await(last, time.Minute, func(lines []string) bool {
		reads = nil
		for _, line := range lines[1:] {
			reads = append(reads, must(strconv.Unquote(line))(t))
		}
		return strings.HasSuffix(strings.Join(reads, ""), last)
	}))
	return reads
}

func TestMachineTellsEachGPUsClock(t *testing.T) {
	machine := StartMachine(t, MachineOptions{})
	for _, gpu := range append([]GPU{{ID: 1}}, GPUs...) {
		var clocks clockArguments
		before := Now()
		output := must(machine.Command(os.Args[0], "kfd-client", "clock", fmt.Sprint(gpu.ID)).Output())(t)
		check(t, json.Unmarshal(output, &clocks))
		read, want := BootTime(clocks.BootTime), uint64(0)
		if gpu.ID != 1 {
			want = gpu.Ticks(read)
		}
		if read < before || read > Now() || clocks.GPUTicks != want {
			t.Errorf("GPU %x read %+v after %d, want %d ticks", gpu.ID, clocks, before, want)
		}
	}
}

func TestSMIReaderGetsWhatItsMaskSelects(t *testing.T) {
	const throttle, migrateStart, allProcesses = 1 << 1, 1 << 4, 1 << 63
	const migration, fault, throttled = "5 1 -7 @1(2) 0->1f3a 0:0 1\n", "7 1 -7 @1(1f3a) W\n", "2 1:1\n"
	machine := StartMachine(t, MachineOptions{SMIReadSize: 8})
	if err := machine.SendSMI(1, []byte(throttled)); err == nil {
		t.Error("SendSMI succeeded without a reader")
	}
	wants := map[smiReader]string{
		startSMIReader(t, machine, 1, throttle|migrateStart|allProcesses): migration + throttled,
		startSMIReader(t, machine, 1, throttle|migrateStart):              throttled,
		startSMIReader(t, machine, 0, throttle|migrateStart|allProcesses): throttled,
	}
	check(t, machine.SendSMI(1, []byte(migration+fault[:5])))
	check(t, machine.SendSMI(1, []byte(fault[5:]+throttled)))
	check(t, machine.SendSMI(0, []byte(throttled)))
	for reader, want := range wants {
		reads := reader.reads(t, throttled)
		if strings.Join(reads, "") != want || len(reads[0]) > 8 {
			t.Errorf("read %q, want %q by 8 bytes at most", reads, want)
		}
	}
}

func TestMachineCanFaultVMReads(t *testing.T) {
	for _, fault := range []bool{false, true} {
		machine := StartMachine(t, MachineOptions{FaultVMReads: fault})
		output, err := machine.Command(os.Args[0], "kfd-client", "read").Output()
		if (err != nil) != fault || bytes.Contains(output, []byte(unix.EFAULT.Error())) != fault {
			t.Errorf("with FaultVMReads %v: %v: %s", fault, err, output)
		}
	}
}
