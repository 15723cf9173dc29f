// Package text makes strings from a traced job safe to show, and numbers easy to read.
package text

import (
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// Valid returns s with each ASCII control byte, and each byte that is not valid UTF-8, spelled as
// \xNN. It does not allocate if there is none.
func Valid(s string) string {
	return escape(s, func(rune) bool { return false })
}

// Terminal is like Valid, and also spells as \uNNNN the other characters for which IsControl holds.
func Terminal(s string) string { return escape(s, IsControl) }

// IsControl reports whether r can command a terminal, break a line or reorder it.
// Every such character fits in 16 bits.
func IsControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape asks unsafe only about characters beyond ASCII.
func escape(s string, unsafe func(rune) bool) string {
	var out []byte
	copied := 0
	for i := 0; i < len(s); {
		b := s[i]
		if b >= ' ' && b < 0x7f {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case size == 1:
			out = append(out, s[copied:i]...)
			out = append(out, '\\', 'x', hexDigits[b>>4], hexDigits[b&0xf])
			copied = i + size
		case unsafe(r):
			out = append(out, s[copied:i]...)
			out = append(out, '\\', 'u', hexDigits[r>>12&0xf], hexDigits[r>>8&0xf], hexDigits[r>>4&0xf], hexDigits[r&0xf])
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return string(append(out, s[copied:]...))
}
