//go:build linux

package procmaps

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestOwnMappingsAreFoundAsTheyWereMade(t *testing.T) {
	page := os.Getpagesize()
	path := filepath.Join(t.TempDir(), "a b")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	entryOf := func(fd, offset, protection, flags int) (_ Entry, start uint64) {
		mapped, err := unix.Mmap(fd, int64(offset), page, protection, flags)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Munmap(mapped) })
		start = uint64(uintptr(unsafe.Pointer(&mapped[0])))
		all, err := Read(os.Getpid())
		i := slices.IndexFunc(all, func(e Entry) bool { return e.Start <= start && start < e.End })
		if i < 0 {
			t.Fatalf("%#x is not among %d mappings: %v", start, len(all), err)
		}
		return all[i], start
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}

	got, start := entryOf(int(file.Fd()), 3*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	// On overlayfs and btrfs, stat gives other numbers for the file.
	want := Entry{
		Start: start, End: start + uint64(page), Offset: uint64(3 * page), Device: got.Device, Inode: got.Inode,
		Readable: true, Writable: true, Path: path,
	}
	if got != want || got.Inode == 0 {
		t.Errorf("a deleted file gives %+v, want %+v", got, want)
	}
	got, _ = entryOf(-1, 0, unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if want := (Entry{Start: got.Start, End: got.End, Executable: true, Private: true}); got != want {
		t.Errorf("anonymous memory gives %+v, want %+v", got, want)
	}
}

// The kernel writes the list, but the job chooses the paths in it.
func FuzzMappings(f *testing.F) {
	f.Add("lib/libnccl.so.2")
	f.Add("memfd:a b\r\n1-2 r-xp 0 0:0 1 x (deleted)")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parse(name)
		path := "/" + strings.ReplaceAll(name, "\n", `\012`)
		line := "7f00-8f00 r-xp 8000000000001000 fd:01 42      " + path + " (deleted)\n"
		want := Entry{
			Start: 0x7f00, End: 0x8f00, Offset: 0x8000000000001000, Device: unix.Mkdev(0xfd, 1), Inode: 42,
			Readable: true, Executable: true, Private: true, Path: path,
		}
		if got, err := parse(line); err != nil || !slices.Equal(got, []Entry{want}) {
			t.Errorf("%q gives %+v, %v", line, got, err)
		}
	})
}
