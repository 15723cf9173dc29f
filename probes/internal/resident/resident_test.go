//go:build linux

package resident

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestAbsentPagesAreReadWithoutBeingBroughtIn(t *testing.T) {
	size := 4 * int(pageSize)
	content := bytes.Repeat([]byte("file"), size/4)
	path := filepath.Join(t.TempDir(), "mapped")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for name, test := range map[string]struct {
		fd, flags int
		want      []byte
	}{
		"anonymous": {-1, unix.MAP_PRIVATE | unix.MAP_ANONYMOUS, make([]byte, size)},
		"file":      {int(file.Fd()), unix.MAP_PRIVATE, content},
		"shared":    {-1, unix.MAP_SHARED | unix.MAP_ANONYMOUS, nil},
	} {
		t.Run(name, func(t *testing.T) {
			mapping, err := unix.Mmap(test.fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, test.flags)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = unix.Munmap(mapping) }()
			m, err := Open(os.Getpid())
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			start, got := uint64(uintptr(unsafe.Pointer(&mapping[0]))), bytes.Repeat([]byte{1}, size)
			n, err := m.ReadAt(got, int64(start))
			// Only root may open a mapped file.
			if !errors.Is(err, os.ErrPermission) && (!bytes.Equal(got[:n], test.want) || errors.Is(err, errAbsent) != (test.want == nil)) {
				t.Errorf("read %d bytes: %v", n, err)
			}
			m.Scan(t.Context(), 1<<20, func(uint64, []byte) {})
			err = m.runs(start, start+uint64(size), func(_, _, state uint64) error {
				if state != 0 {
					return errors.New("a page was brought in")
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}
