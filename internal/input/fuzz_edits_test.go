package input_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
)

func glob(t testing.TB, pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func readFile(t testing.TB, path string) []byte {
	contents, err := os.ReadFile(path)
	must(t, err)
	return contents
}

// samples returns the records of each capture in testdata/samples. Those were recorded from the
// simulated jobs of the end-to-end tests, and keep only the first few dozen records of each kind.
func samples(t testing.TB) (all [][][]byte) {
	for _, path := range glob(t, "testdata/samples/*.gtrace") {
		all = append(all, recordsOf(t, readFile(t, path)))
	}
	return all
}

func recordsOf(t testing.TB, file []byte) (records [][]byte) {
	reader, err := capture.NewReader(bytes.NewReader(file))
	must(t, err)
	for {
		rest, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return records
		}
		for must(t, err); len(rest) > 0; {
			var r record.Record
			r, rest, err = record.Next(rest)
			must(t, err)
			records = append(records, slices.Clone(r))
		}
	}
}

// parts are those of a record.
type parts struct {
	record.Envelope
	fields record.Fields
	tail   []byte
}

func split(r record.Record) parts {
	p := parts{
		record.Envelope{Kind: r.Kind(), Source: r.Source(), Call: r.Call(), Process: r.Process(), Thread: r.Thread(), Time: r.Time()},
		record.Fields{}, slices.Clone(r.Tail()),
	}
	for f := range record.Field(record.MaxFields) {
		if value, ok := r.Get(f); ok {
			p.fields[f] = value
		}
	}
	return p
}

var (
	edgeNumbers = []uint64{
		0, 0, 1, 2, 3, 255, 256, 1 << 16, 1 << 20, 1<<24 - 1, math.MaxInt32, 1 << 31, math.MaxUint32, 1 << 32, 1 << 62,
		math.MaxInt64, 1 << 63, math.MaxUint64 - 1, math.MaxUint64, math.Float64bits(math.Inf(1)), math.Float64bits(math.MaxFloat64),
	}
	edgeTexts  = []string{"", "\x1b[2J", "../../a", "a\nb\r", "\xff\xfe", "\u202e", "\x00", " (", "<", strings.Repeat("長", 300)}
	jsonNumber = regexp.MustCompile(`\b\d+\b`)
	jsonText   = regexp.MustCompile(`[:\[,]"[^"]*"[,\]}]`)
	jsonMember = regexp.MustCompile(`"\w+":("[^"]*"|\w+|\[[^\]]*\]),`)
)

// edited returns records that are still well-formed, but say what no job does.
func edited(records [][]byte, seed uint64, edits int) [][]byte {
	random := rand.New(rand.NewPCG(seed, 0))
	records = slices.Clone(records)
	for range edits {
		// A rare kind is as likely as a common one.
		byKind := map[record.Kind][]int{}
		for i, r := range records {
			byKind[record.Record(r).Kind()] = append(byKind[record.Record(r).Kind()], i)
		}
		alike := byKind[oneOf(random, slices.Sorted(maps.Keys(byKind)))]
		chosen := oneOf(random, alike)
		switch how := random.IntN(12); {
		case how == 0 && len(records) > 1:
			records = slices.Delete(records, chosen, chosen+1)
		case how == 1:
			records = slices.Insert(records, random.IntN(len(records)), records[chosen])
		default:
			edit := newEdit(random, split(records[chosen]), split(oneOf(random, records)))
			if how > 4 {
				alike = []int{chosen}
			}
			for _, i := range alike {
				p := split(records[i])
				edit(&p)
				records[i] = record.New(p.Envelope, p.fields, p.tail)
			}
		}
	}
	return records
}

func oneOf[T any](random *rand.Rand, all []T) T { return all[random.IntN(len(all))] }

func newEdit(random *rand.Rand, like, other parts) func(*parts) {
	fieldOf := func(p parts) record.Field {
		return oneOf(random, append(slices.Sorted(maps.Keys(p.fields)), record.Field(random.IntN(record.MaxFields))))
	}
	field, edge, words, place := fieldOf(like), oneOf(random, edgeNumbers), oneOf(random, edgeTexts), random.Int()
	number := oneOf(random, []uint64{edge, edge, edge, random.Uint64N(20), other.fields[fieldOf(other)]})
	inJSON := func(pattern *regexp.Regexp, replace func(old []byte) string) func(*parts) {
		return func(p *parts) {
			if found := pattern.FindAllIndex(p.tail, -1); found != nil {
				at := found[place%len(found)]
				p.tail = slices.Replace(p.tail, at[0], at[1], []byte(replace(p.tail[at[0]:at[1]]))...)
			}
		}
	}
	set := func(p *parts) { p.fields[field] = number }
	edits := []func(*parts){
		func(p *parts) { p.Time = int64(edge) },
		func(p *parts) { p.Time = other.Time },
		func(p *parts) { p.Thread, p.Process = other.Thread, other.Process },
		func(p *parts) { p.Call = other.Call },
		func(p *parts) { p.Kind = p.Kind&^31 | record.Kind(place%24) },
	}
	if bytes.HasPrefix(like.tail, []byte("{")) {
		numbers := inJSON(jsonNumber, func([]byte) string { return strconv.FormatInt(int64(number), 10) })
		return oneOf(random, []func(*parts){
			oneOf(random, edits), set, numbers, numbers, numbers, inJSON(jsonMember, func([]byte) string { return "" }),
			inJSON(jsonText, func(old []byte) string {
				quoted, _ := json.Marshal(words)
				return string(old[:1]) + string(quoted) + string(old[len(old)-1:])
			}),
		})
	}
	if len(like.tail) > 0 {
		edits = append(edits,
			func(p *parts) { p.tail = p.tail[:place%(len(p.tail)+1)] },
			func(p *parts) { p.tail = slices.Insert(p.tail, place%(len(p.tail)+1), []byte(words)...) },
			func(p *parts) { copy(p.tail[place%(len(p.tail)+1)&^3:], binary.LittleEndian.AppendUint64(nil, number)) })
	}
	return oneOf(random, append(edits, set, set, set, set, set, set,
		func(p *parts) { delete(p.fields, field) }, func(p *parts) { p.tail = other.tail }))
}
