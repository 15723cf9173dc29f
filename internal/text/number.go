package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Count returns n with commas between the thousands.
func Count(n uint64) string {
	s := strconv.FormatUint(n, 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Plural returns a count and its regular noun: "1 rank", "1,024 ranks", "2 processes", "3 copies".
func Plural(n uint64, noun string) string {
	stem, endsInY := strings.CutSuffix(noun, "y")
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	case endsInY && strings.TrimRight(stem, "aeiou") == stem:
		noun = stem + "ies"
	default:
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Size returns a number of bytes in binary units: "512 B", "4.00 MiB".
func Size(bytes uint64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	v, unit := float64(bytes)/1024, 0
	for v >= 1023.5 {
		v /= 1024
		unit++
	}
	return threeDigits(v) + " " + "KMGTPE"[unit:unit+1] + "iB"
}

// Duration returns nanoseconds as "850 ns", "12.3 ms", "4m05s" or "2h07m".
func Duration(ns int64) string {
	v := float64(ns)
	switch d := time.Duration(ns); {
	case ns < 1000:
		return fmt.Sprintf("%d ns", ns)
	case v < 999.5e3:
		return threeDigits(v/1e3) + " µs"
	case v < 999.5e6:
		return threeDigits(v/1e6) + " ms"
	case v < 99.95e9:
		return threeDigits(v/1e9) + " s"
	case v < 3599.5e9:
		d = d.Round(time.Second)
		return fmt.Sprintf("%dm%02ds", int64(d.Minutes()), int64(d.Seconds())%60)
	default:
		d = d.Round(time.Minute)
		return fmt.Sprintf("%dh%02dm", int64(d.Hours()), int64(d.Minutes())%60)
	}
}

// Percent returns a fraction as "37%" or "2.5%". A tiny one is "<0.1%", so that it is not read as none.
func Percent(fraction float64) string {
	switch p := 100 * fraction; {
	case p > 0 && p < 0.1:
		return "<0.1%"
	case p > 0 && p < 9.95:
		return fmt.Sprintf("%.1f%%", p)
	default:
		return fmt.Sprintf("%.0f%%", p)
	}
}

// AppendFloat appends a number in full. A whole one looks like an integer, for readers that expect one.
func AppendFloat(dst []byte, v float64) []byte {
	if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
		return strconv.AppendInt(dst, int64(v), 10)
	}
	return strconv.AppendFloat(dst, v, 'g', -1, 64)
}

func threeDigits(v float64) string {
	switch {
	case v < 9.995:
		return fmt.Sprintf("%.2f", v)
	case v < 99.95:
		return fmt.Sprintf("%.1f", v)
	default:
		return fmt.Sprintf("%.0f", v)
	}
}
