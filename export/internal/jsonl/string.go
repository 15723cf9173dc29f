package jsonl

import (
	"unicode/utf8"

	"github.com/gtrace/gtrace/internal/text"
)

const hexDigits = "0123456789abcdef"

var plain = func() (table [256]bool) {
	for b := ' '; b < 0x7f; b++ {
		table[b] = b != '"' && b != '\\'
	}
	return table
}()

// AppendString appends s as a JSON string. JSON cannot hold a byte that is not UTF-8, and U+FFFD
// would make different names equal, so such a byte becomes the text \xNN.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(s); {
		b := s[i]
		if plain[b] {
			i++
			continue
		}
		dst = append(dst, s[copied:i]...)
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case r == utf8.RuneError && size == 1:
			dst = append(dst, '\\', '\\', 'x', hexDigits[b>>4], hexDigits[b&0xf])
		case text.IsControl(r):
			dst = append(dst, '\\', 'u', hexDigits[r>>12&0xf], hexDigits[r>>8&0xf], hexDigits[r>>4&0xf], hexDigits[r&0xf])
		default:
			dst = append(dst, s[i:i+size]...)
		}
		i += size
		copied = i
	}
	return append(append(dst, s[copied:]...), '"')
}
