package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
)

// With resum, the first segment gets the checksums that a forger would give it.
func FuzzSegments(f *testing.F) {
	p, err := NewPacker()
	if err != nil {
		f.Fatal(err)
	}
	one := p.Pack(bytes.Repeat([]byte("some records "), 20), time.Unix(1, 0), time.Unix(2, 0))
	f.Add([]byte(one), true)
	f.Add(bytes.Repeat(one, 2), false)
	f.Fuzz(func(t *testing.T, segments []byte, resum bool) {
		fuzzing.LimitMemory(t, 8*maxSegmentSize>>20)
		file := append(Header(), segments...)
		var h segmentHeader
		if n, err := binary.Decode(segments, binary.LittleEndian, &h); resum && err == nil {
			h.Packed, h.BodySum = uint32(len(segments)-n), crc32.Checksum(segments[n:], castagnoli)
			copy(file[fileHeaderSize:], h.encode())
		}
		r, err := NewReader(bytes.NewReader(file))
		for turns := 0; !errors.Is(err, io.EOF); turns++ {
			if _, isDamage := errors.AsType[*DamageError](err); err != nil && !isDamage || turns > len(file) {
				t.Fatalf("after %d turns: %v", turns, err)
			}
			_, err = r.Next()
		}
		if r.offset != int64(len(file)) {
			t.Errorf("%d of %d bytes are accounted for", r.offset, len(file))
		}
	})
}
