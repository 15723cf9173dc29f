package summary

import (
	"strconv"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/text"
)

// digits is how many of an observed time are worth showing.
func (t spanTotals) digits() int {
	if t.Errors > t.Nanoseconds/10 {
		return 1
	}
	return 2
}

func (t spanTotals) estimatedTotal() string { return t.estimate(t.Nanoseconds) }

func (t spanTotals) estimatedMean() string { return t.estimate(t.Nanoseconds / int64(max(t.Spans, 1))) }

func (t spanTotals) estimate(ns int64) string {
	switch {
	case t.Spans == 0:
		return ""
	case ns < int64(time.Microsecond):
		return "too short"
	case t.Errors > t.Nanoseconds:
		return "? ~" + rounded(ns, 1)
	default:
		return "~" + rounded(ns, t.digits())
	}
}

// rounded returns a duration with this many significant digits, such as "200 ms" or "1.2 s".
func rounded(ns int64, digits int) string {
	v, _ := strconv.ParseFloat(strconv.FormatFloat(float64(ns), 'e', digits-1, 64), 64) // it reads its own output
	number, unit, hasUnit := strings.Cut(text.Duration(int64(v)), " ")
	if !hasUnit { // minutes or hours, where round seconds would look exact
		return roundedMinutes(ns)
	}
	if strings.Contains(number, ".") {
		number = strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	}
	return number + " " + unit
}

func roundedMinutes(ns int64) string {
	d := time.Duration(ns).Round(time.Minute)
	if d < time.Hour {
		return strconv.Itoa(int(d.Minutes())) + " min"
	}
	return strconv.FormatFloat(d.Hours(), 'f', 1, 64) + " h"
}
