//go:build linux

package rocm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// smiTimeout bounds the waits for a stream's reader.
const smiTimeout = 30 * time.Second

// An smiStream is the driver's end of a socket that stands for one reader's SMI file.
type smiStream struct {
	gpu      int
	fd       int
	readSize int

	mask     uint64
	midLine  bool // the last bytes sent did not end their line
	selected bool // that line is one that the reader wants
}

func (m *Machine) openSMI(call trappedCall, arguments *smiArguments) error {
	stream := &smiStream{gpu: indexOfGPU(arguments.GPUID), readSize: m.options.SMIReadSize}
	if stream.gpu < 0 {
		return unix.EINVAL
	}
	kind := unix.SOCK_STREAM
	if stream.readSize > 0 {
		kind = unix.SOCK_SEQPACKET
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ends[1])
	stream.fd = ends[0]
	timeout := unix.NsecToTimeval(smiTimeout.Nanoseconds())
	// Room for a storm's lines keeps a slow reader from holding up the job. Only root may have it.
	_ = unix.SetsockoptInt(stream.fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 8<<20)
	// The driver's file never blocks a read, whatever its flags.
	err = errors.Join(unix.SetNonblock(ends[1], true), unix.SetsockoptTimeval(stream.fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout))
	if err != nil {
		return errors.Join(err, stream.close())
	}
	given, err := call.giveFile(ends[1], 0)
	if err != nil {
		return errors.Join(err, stream.close())
	}
	arguments.FD = uint32(given)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.streams = append(m.streams, stream)
	return nil
}

// SendSMI gives bytes to every reader of a GPU's SMI stream, and returns when they have been read. It
// fails if there is no reader. As with the driver, a reader gets only the events that its mask selects,
// and those about a process only with bit 63. A line may be spread over several calls.
func (m *Machine) SendSMI(gpu int, data []byte) error {
	if err := m.broadcast(gpu, data); err != nil {
		return err
	}
	for deadline := time.Now().Add(smiTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		switch readers, unread := m.smiBacklog(gpu); {
		case readers == 0:
			return fmt.Errorf("nothing reads the SMI stream of GPU %d", gpu)
		case unread == 0:
			return nil
		}
	}
	return fmt.Errorf("the SMI stream of GPU %d was not read within %v", gpu, smiTimeout)
}

func (m *Machine) smiBacklog(gpu int) (readers, unread int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, stream := range m.streams {
		if stream.gpu == gpu {
			queued, _ := unix.IoctlGetInt(stream.fd, unix.SIOCOUTQ) // it cannot fail on a socket
			readers, unread = readers+1, unread+queued
		}
	}
	return readers, unread
}

func (m *Machine) broadcast(gpu int, data []byte) (failure error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.streams = slices.DeleteFunc(m.streams, func(stream *smiStream) bool {
		if stream.gpu != gpu {
			return false
		}
		err := stream.send(data)
		if err == nil {
			return false
		}
		if !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET) {
			failure = fmt.Errorf("send to the SMI stream of GPU %d: %w", gpu, err)
		}
		failure = errors.Join(failure, stream.close())
		return true
	})
	return failure
}

func (s *smiStream) send(data []byte) error {
	s.readMask()
	var wanted []byte
	for piece := range bytes.Lines(data) {
		if !s.midLine {
			s.selected = s.selects(piece)
		}
		if s.midLine = !bytes.HasSuffix(piece, []byte("\n")); s.selected {
			wanted = append(wanted, piece...)
		}
	}
	for len(wanted) > 0 {
		sent, err := unix.SendmsgN(s.fd, wanted[:min(len(wanted), cmp.Or(s.readSize, len(wanted)))], nil, nil, unix.MSG_NOSIGNAL)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		wanted = wanted[sent:]
	}
	return nil
}

// readMask takes the last mask that the reader has written.
func (s *smiStream) readMask() {
	for mask := make([]byte, 8); ; s.mask = binary.NativeEndian.Uint64(mask) {
		if length, _, _ := unix.Recvfrom(s.fd, mask, unix.MSG_DONTWAIT); length != len(mask) {
			return
		}
	}
}

// selects lets a line without a possible id through to any reader, so that tests can send rubbish.
func (s *smiStream) selects(line []byte) bool {
	const migrateStart, unmapFromGPU, allProcesses = 5, 11, 1 << 63
	word, _, _ := bytes.Cut(line, []byte(" "))
	id, err := strconv.ParseUint(string(word), 16, 6)
	if err != nil || id == 0 {
		return s.mask != 0
	}
	needed := uint64(1) << (id - 1)
	if migrateStart <= id && id <= unmapFromGPU {
		needed |= allProcesses
	}
	return s.mask&needed == needed
}

func (s *smiStream) close() error { return unix.Close(s.fd) }
