//go:build linux

package perfring

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Only the kernel writes a ring, so the records are well-formed. Their sizes, and so where they wrap, are anyone's.
func FuzzRecordsComeBackWhereverTheyWrap(f *testing.F) {
	f.Add(uint32(500), []byte{0, 3, 20, 255, 1})
	f.Fuzz(func(t *testing.T, start uint32, sizes []byte) {
		const ringSize = 4096
		r := Ring{mapping: make([]byte, os.Getpagesize()+ringSize)}
		page := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.mapping[0]))
		page.Data_head, page.Data_tail = 8*uint64(start), 8*uint64(start)
		for batch := range slices.Chunk(sizes, 2) {
			var sent, got [][]byte
			for _, words := range batch {
				body := make([]byte, 8*int(words))
				for i := range body {
					body[i] = byte(i) + words
				}
				for _, b := range append(binary.NativeEndian.AppendUint16(make([]byte, 6), uint16(8+len(body))), body...) {
					r.mapping[os.Getpagesize()+int(page.Data_head%ringSize)] = b
					page.Data_head++
				}
				sent = append(sent, body)
			}
			r.Drain(0, func(record Record) { got = append(got, slices.Clone(record.Body)) })
			if !slices.EqualFunc(sent, got, bytes.Equal) {
				t.Fatalf("sent %x, got %x", sent, got)
			}
		}
	})
}
