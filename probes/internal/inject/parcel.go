//go:build linux && amd64

package inject

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lingerSeconds is how long the loader leaves its result for gtrace to read. gtrace cannot say that it has:
// a late write could land in whatever the process has mapped there since.
const lingerSeconds = 2 //nolint:unused // the loader, in assembly, uses it

// The loader's steps. The last that it has begun is the one that failed, if any has.
const (
	stepLibdl = iota + 1
	stepLook
	stepFile
	stepPath
	stepOpen
	stepSymbol
	stepStart
)

const shortSize, messageSize = 64, 512

type shortText [shortSize]byte

// A mailbox is what gtrace and the loader share. The loader's code has its offsets from go_asm.h.
type mailbox struct {
	// Done comes first, so that what is read after it is no older.
	Done, Step, WasLoaded uint64
	// Result is 0, an errno of either sign, or 1 with a Message.
	Result int64
	// Returned is set once the borrowed thread has left the loader's code.
	Returned uint64
	Thread   uint64

	Calls                                calls
	SystemCall                           uint64
	HeldSignals                          uint64
	Address, Size, Image, ImageSize      uint64
	TimeLeft                             unix.Timespec
	Name, Start                          shortText
	Libdl, Dlopen, Dlsym, Dlerror        shortText
	ThreadSelf, PathFormat, StringFormat shortText

	ThreadPath, Path shortText
	Message          [messageSize]byte
	// Nonce comes last, and shows that all before it was read from this mailbox.
	Nonce uint64
}

// A parcel is a mapping in the process: a page of code, a page for the mailbox, and the library.
type parcel struct {
	library        Library
	address, nonce uint64
}

func newParcel(library Library) (*parcel, error) {
	for _, name := range []string{library.Name, library.Start} {
		if name == "" || len(name) >= shortSize || strings.ContainsAny(name, "/\x00") {
			return nil, fmt.Errorf("%q is no name for a library or a function", name)
		}
	}
	return &parcel{library: library, nonce: rand.Uint64() | 1}, nil
}

func (p *parcel) size() uint64    { return 2*pageSize + uint64(len(p.library.Image)) }
func (p *parcel) mailbox() uint64 { return p.address + pageSize }

func short(s string) (text shortText) {
	copy(text[:], s)
	return text
}

// bytesAt returns the parcel's content for the address that it has been given.
func (p *parcel) bytesAt(address uint64, c *glibc) []byte {
	p.address = address
	box := mailbox{
		Calls: c.calls, SystemCall: c.gadgets.systemCall, HeldSignals: heldSignals, Nonce: p.nonce,
		Address: address, Size: p.size(), Image: address + 2*pageSize, ImageSize: uint64(len(p.library.Image)),
		Name: short(p.library.Name), Start: short(p.library.Start),
		Libdl: short("libdl.so.2"), Dlopen: short("dlopen"), Dlsym: short("dlsym"), Dlerror: short("dlerror"),
		// glibc remembers the path, and would answer the job's own dlopen of /proc/self/fd/N with this
		// library. A path through the loader's thread is nobody else's, and soon leads nowhere.
		ThreadSelf: short("/proc/thread-self"), PathFormat: short("/proc/%s/fd/%d"), StringFormat: short("%s"),
	}
	data := make([]byte, p.size())
	copy(data[:pageSize], loaderCode())
	copy(data[pageSize:], unsafe.Slice((*byte)(unsafe.Pointer(&box)), unsafe.Sizeof(box)))
	copy(data[2*pageSize:], p.library.Image)
	return data
}

// await returns the loader's result.
func (p *parcel) await(ctx context.Context, process *process) (wasLoaded bool, err error) {
	var box mailbox
	data := make([]byte, unsafe.Sizeof(box))
	for hasTime := true; ; hasTime = pause(ctx, time.Millisecond) {
		if err = process.read(p.mailbox(), data); err == nil {
			_, err = binary.Decode(data, binary.LittleEndian, &box)
		}
		switch {
		case err != nil || box.Nonce != p.nonce:
			return false, refuse(Unfinished, "gtrace was too late to read how the loading went")
		case box.Done != 0:
			return box.WasLoaded != 0, box.failure(p.library)
		case !hasTime && box.Step == stepStart:
			return false, refuse(Unfinished, "%s has not returned", p.library.Start)
		case !hasTime:
			return false, refuse(Unfinished, "dlopen has not returned, as when another thread holds the loader's lock")
		}
	}
}

func (box *mailbox) failure(library Library) error {
	errno := unix.Errno(max(box.Result, -box.Result))
	switch {
	case box.Result == 0:
		return nil
	case box.Step == stepLibdl:
		return refuse(LoadFailed, "it cannot load libdl.so.2")
	case box.Step == stepFile:
		return refuse(LoadFailed, "it cannot make a file in memory: %w", errno)
	case box.Step == stepPath:
		return refuse(LoadFailed, "it has no /proc of its own to load a file through: %w", errno)
	case box.Step == stepStart:
		return refuse(LoadFailed, "%s failed: %w", library.Start, errno)
	}
	return refuse(LoadFailed, "its dynamic loader says %q", unix.ByteSliceToString(box.Message[:]))
}
