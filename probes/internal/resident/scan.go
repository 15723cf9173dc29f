//go:build linux

package resident

import (
	"cmp"
	"context"
	"slices"
)

// Scan shows visit the present pages of the private, writable, anonymous mappings of up to largest bytes. It
// starts with the heap and then the smallest, since the large ones hold a job's data. It reports whether it
// got through them all before ctx was done.
func (m *Memory) Scan(ctx context.Context, largest uint64, visit func(address uint64, data []byte)) (whole bool) {
	const stride, piece = 64 << 20, 256 << 10
	regions := slices.DeleteFunc(slices.Clone(m.regions), func(r Region) bool {
		return !r.Private || !r.Writable || !r.Anonymous || r.End-r.Start > largest
	})
	weight := func(r Region) uint64 {
		if r.Path == "[heap]" {
			return 0
		}
		return r.End - r.Start
	}
	slices.SortStableFunc(regions, func(a, b Region) int { return cmp.Compare(weight(a), weight(b)) })
	buffer := make([]byte, piece)
	for _, r := range regions {
		for from := r.Start; from < r.End && ctx.Err() == nil; from += stride {
			// What has been unmapped meanwhile holds nothing to find.
			_ = m.runs(from, min(from+stride, r.End), func(start, end, state uint64) error {
				for ; state == present && start < end; start += piece {
					n, _ := m.memory.ReadAt(buffer[:min(piece, end-start)], int64(start))
					visit(start, buffer[:n])
				}
				return nil
			})
		}
	}
	return ctx.Err() == nil
}
