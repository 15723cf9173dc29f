//go:build linux

package rocm

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// MachineOptions chooses how a Machine differs from the kindest one.
type MachineOptions struct {
	// FaultVMReads makes every process_vm_readv fail with EFAULT, as it does on a GPU's mappings.
	FaultVMReads bool
	// SMIReadSize is the most that one read of an SMI stream returns; the first kernels gave 8 bytes.
	// A reader's buffer must hold that many. The default is no limit.
	SMIReadSize int
}

// A Machine gives the commands that run on it a /dev/kfd, by answering their system calls through
// seccomp. They can open it for reading and writing, and ask it for its version, the GPUs' clocks and
// SMI streams. They find the topology under Sysfs. A Machine is safe for concurrent use.
type Machine struct {
	Sysfs string // for gtrace's --sysfs

	options  MachineOptions
	enter    string
	dir      string
	socket   *net.UnixConn
	closing  [2]int // a pipe, whose end tells the supervisors to stop
	workers  sync.WaitGroup
	caughtUp chan struct{}

	mutex   sync.Mutex
	streams []*smiStream
	failure error
}

var enterProgram = Program{Name: "enter", Sources: []string{"rocm/machine/enter.c"}}

// StartMachine starts a machine that ends with the test.
func StartMachine(t testing.TB, options MachineOptions) *Machine {
	t.Helper()
	machine, err := NewMachine(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := machine.Close(); err != nil {
			t.Error(err)
		}
	})
	return machine
}

// NewMachine starts a machine. The caller must Close it.
func NewMachine(options MachineOptions) (_ *Machine, err error) {
	m := &Machine{options: options, caughtUp: make(chan struct{}, 1)}
	if m.Sysfs, err = Sysfs(); err != nil {
		return nil, err
	}
	if m.enter, err = Build(enterProgram); err != nil {
		return nil, err
	}
	if m.dir, err = os.MkdirTemp("", "gtrace-machine-"); err != nil {
		return nil, err
	}
	if m.socket, err = net.ListenUnixgram("unixgram", &net.UnixAddr{Name: m.socketPath()}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(m.dir))
	}
	if err := unix.Pipe2(m.closing[:], unix.O_CLOEXEC); err != nil {
		return nil, errors.Join(err, m.socket.Close(), os.RemoveAll(m.dir))
	}
	m.workers.Go(m.receive)
	return m, nil
}

func (m *Machine) socketPath() string { return filepath.Join(m.dir, "socket") }

// Variable returns the NAME=VALUE by which a job finds the machine.
func (m *Machine) Variable() string { return "KFD_MACHINE=" + m.socketPath() }

// Prefix returns the words that make the command after them run on the machine, with the same pid.
func (m *Machine) Prefix() []string {
	if m.options.FaultVMReads {
		return []string{m.enter, m.socketPath(), "fault"}
	}
	return []string{m.enter, m.socketPath(), "allow"}
}

// Command is exec.Command on the machine.
func (m *Machine) Command(program string, arguments ...string) *exec.Cmd {
	words := slices.Concat(m.Prefix(), []string{program}, arguments)
	return exec.Command(words[0], words[1:]...)
}

// Gtrace is Command with --sysfs put first among the arguments.
func (m *Machine) Gtrace(binary string, arguments ...string) *exec.Cmd {
	return m.Command(binary, slices.Concat([]string{"--sysfs=" + m.Sysfs}, arguments)...)
}

// Close stops the machine, and returns whatever went wrong in it.
func (m *Machine) Close() error {
	if err := m.socket.Close(); errors.Is(err, net.ErrClosed) {
		return nil
	}
	err := unix.Close(m.closing[1])
	m.workers.Wait()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, stream := range m.streams {
		err = errors.Join(err, stream.close())
	}
	m.streams = nil
	return errors.Join(err, m.failure, unix.Close(m.closing[0]), os.RemoveAll(m.dir))
}

func (m *Machine) fail(err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.failure = errors.Join(m.failure, err)
}

// catchUp returns once all earlier messages have been dealt with.
func (m *Machine) catchUp() error {
	sender, err := net.Dial("unixgram", m.socketPath())
	if err != nil {
		return err
	}
	defer sender.Close()
	if _, err := sender.Write([]byte{0}); err != nil {
		return err
	}
	select {
	case <-m.caughtUp:
		return nil
	case <-time.After(2 * smiTimeout):
		return errors.New("the machine has stopped passing on SMI lines")
	}
}

// receive takes three kinds of message: a command's seccomp listener, a job's SMI line after one byte
// that names the GPU, and the lone byte of catchUp.
func (m *Machine) receive() {
	message, control := make([]byte, 256), make([]byte, unix.CmsgSpace(4))
	for {
		length, controlLength, _, _, err := m.socket.ReadMsgUnix(message, control)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			m.fail(err)
			return
		case controlLength > 0:
			m.fail(m.adopt(control[:controlLength]))
		case length > 1:
			m.fail(m.broadcast(int(message[0]), message[1:length]))
		default:
			m.caughtUp <- struct{}{}
		}
	}
}

func (m *Machine) adopt(control []byte) error {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil {
		return fmt.Errorf("receive a seccomp listener: %w", err)
	}
	listeners, err := unix.ParseUnixRights(&messages[0])
	for _, fd := range listeners {
		m.workers.Go(func() { m.fail(listener(fd).serve(m.closing[0], m.answer)) })
	}
	return err
}
