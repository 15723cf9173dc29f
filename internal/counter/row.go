package counter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

// A Row is the samples of one GPU, one virtual GPU, or one process on one GPU.
type Row []Sample

// Rows groups samples by GPU. In each, the whole comes first, and processes last.
func Rows(samples []Sample) (rows []Row) {
	for _, s := range slices.SortedStableFunc(slices.Values(samples), compareSamples) {
		if len(rows) == 0 || compareOwners(rows[len(rows)-1][0], s) != 0 {
			rows = append(rows, nil)
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], s)
	}
	return rows
}

// leading are the counters that say most, in their order. Others follow by name.
var leading = []string{Busy, "gpu_time", "eu_active", "eu_stall", MemoryBusy, MemoryUsed, MemoryTotal, Frequency, Power, Temperature}

func compareSamples(a, b Sample) int {
	// As unsigned, the index of a name that is not there is the highest.
	return cmp.Or(compareOwners(a, b), cmp.Compare(uint(slices.Index(leading, a.Name)), uint(slices.Index(leading, b.Name))), cmp.Compare(a.Name, b.Name))
}

func compareOwners(a, b Sample) int {
	return cmp.Or(cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.PID, b.PID), CompareIDs(a.VGPU, b.VGPU))
}

// CompareIDs puts Global first, and vf2 before vf10.
func CompareIDs(a, b string) int {
	length := func(id string) int {
		if id == Global {
			return -1
		}
		return len(id)
	}
	return cmp.Or(cmp.Compare(length(a), length(b)), cmp.Compare(a, b))
}

// Whose names the virtual GPU the hardware context or the process.
func (r Row) Whose() string {
	switch s := r[0]; {
	case s.PID != 0:
		return "pid " + strconv.Itoa(s.PID)
	case s.VGPU == Global || s.VGPU == Host || s.VGPU == Idle:
		return s.VGPU
	case strings.HasPrefix(s.VGPU, "0x"):
		return "context " + s.VGPU
	default:
		return "vGPU " + s.VGPU
	}
}

// Words lists the values with their names. A flag is there only if it is set.
func (r Row) Words() string {
	var words []string
	for _, s := range r {
		if s.Unit != Flag || s.Value != 0 {
			words = append(words, text.Join(" ", s.Name, s.valueInWords()))
		}
	}
	return strings.Join(words, ", ")
}

func (s Sample) valueInWords() string {
	whole := max(s.Value+0.5, 0)
	switch {
	case s.Unit == Flag && s.Value == 1:
		return ""
	case s.Unit == Flag: // a mean
		return text.Percent(s.Value)
	case s.Unit == Percent:
		return text.Percent(s.Value / 100)
	case s.Unit == Bytes:
		return text.Size(uint64(whole))
	case s.Unit == Nanoseconds:
		return text.Duration(int64(whole))
	case s.Unit == Count:
		return text.Count(uint64(whole))
	case s.Unit == Celsius:
		return fmt.Sprintf("%.0f °C", s.Value)
	}
	return fmt.Sprintf("%.0f %s", s.Value, s.Unit)
}

// inColumns are the counters that have a column in a table.
var inColumns = []string{Busy, MemoryUsed, Frequency}

// Columns returns those of a table of Cells. The last is words.
func Columns(title string) []page.Column {
	return []page.Column{page.Left(title), page.Right("busy"), page.Right("memory"), page.Right("clock"), page.Left("others")}
}

// Cells returns the Row as one of a table. The other counters are those that are not 0, and throttling is first.
func (r Row) Cells() []string {
	cells := make([]string, 1+len(inColumns))
	cells[0] = text.Join(" ", r[0].GPU, r.Whose())
	var flags, others Row
	for _, s := range r {
		switch column := slices.Index(inColumns, s.Name); {
		case column >= 0:
			cells[1+column] = s.valueInWords()
		case s.Unit == Flag:
			flags = append(flags, s)
		case s.Value != 0 && s.Name != MemoryTotal:
			others = append(others, s)
		}
	}
	return append(cells, append(flags, others...).Words())
}
