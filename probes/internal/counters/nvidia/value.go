//go:build linux

package nvidia

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/counter"
)

// A quantity is a counter, and how nvidia-smi writes it.
type quantity struct {
	name, unit string
	// suffix follows the number, except in CSV.
	suffix string
	scale  float64
}

func share(name string) quantity     { return quantity{name, counter.Percent, " %", 1} }
func memory(name string) quantity    { return quantity{name, counter.Bytes, " MiB", 1 << 20} }
func frequency(name string) quantity { return quantity{name, counter.Megahertz, " MHz", 1} }

var (
	decimal = regexp.MustCompile(`^\d{1,15}(\.\d{1,9})?$`)
	// The domain has eight digits, or four on old drivers.
	busID = regexp.MustCompile(`^0{0,4}([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])$`)
	whole = regexp.MustCompile(`^\d{1,10}$`)
)

// absent reports whether a value says that the GPU has no such thing, which is nobody's fault.
func absent(text string) bool {
	switch strings.Trim(text, "[]") {
	case "", "N/A", "Not Supported", "Requested functionality has been deprecated":
		return true
	}
	return false
}

// add adds the sample of a value for owner's GPU, VGPU and PID, if the value is a number.
func (r *reading) add(owner counter.Sample, q quantity, text string) {
	text = strings.TrimSpace(text)
	if number := strings.TrimSuffix(text, q.suffix); decimal.MatchString(number) {
		value, _ := strconv.ParseFloat(number, 64) // it has matched
		owner.Name, owner.Unit, owner.Value = q.name, q.unit, value*q.scale
		r.samples = append(r.samples, owner)
	} else if !absent(text) {
		r.problems = append(r.problems, refused(owner.GPU, q.name, text))
	}
}

// address returns a bus id as sysfs spells it.
func address(text string) (string, bool) {
	match := busID.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return "", false
	}
	return match[1], true
}

// cells splits a row of n cells. Nothing is quoted, so only the last may hold a comma.
func cells(line string, n int) ([]string, bool) {
	row := strings.SplitN(line, ",", n)
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
	}
	return row, len(row) == n
}
