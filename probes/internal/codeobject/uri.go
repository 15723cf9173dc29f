package codeobject

import (
	"io"
	"math"
	"net/url"
	"strconv"
	"strings"
)

// openURI opens memory://PID#offset=0xHEX&size=N, or file://PATH with or without such a range.
func (t *Table) openURI(uri string) (io.ReaderAt, bool) {
	where, fragment, hasRange := strings.Cut(uri, "#")
	offset, size := int64(0), int64(math.MaxInt64)
	if hasRange {
		offsetText, sizeText, _ := strings.Cut(strings.TrimPrefix(fragment, "offset="), "&size=")
		var offsetErr, sizeErr error
		offset, offsetErr = strconv.ParseInt(offsetText, 0, 64)
		size, sizeErr = strconv.ParseInt(sizeText, 0, 64)
		if offsetErr != nil || sizeErr != nil || offset < 0 || size < 0 {
			return nil, false
		}
	}
	if strings.HasPrefix(where, "memory://") && hasRange {
		return io.NewSectionReader(t.memory, offset, size), true
	}
	escaped, isFile := strings.CutPrefix(where, "file://")
	path, err := url.PathUnescape(escaped)
	if !isFile || err != nil || t.openMapped == nil {
		return nil, false
	}
	file, ok := t.openMapped(path)
	if !ok {
		return nil, false
	}
	return io.NewSectionReader(file, offset, size), true
}
