package traceproc

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Fields of QueryArgs, QueryResult and its CellsBatch.
const (
	querySQL      = 1
	resultColumns = 1
	resultBatches = 3
	batchTypes    = 1
	batchInts     = 2
	batchFloats   = 3
	batchBlobs    = 4
	batchStrings  = 5
	batchIsLast   = 6
)

const (
	cellNull = iota + 1
	cellInt
	cellFloat
	cellString
	cellBlob
)

// A Row is one row of a query's result. A cell is nil, an int64, a float64, a string or a []byte.
type Row []any

// Int returns cell i, or 0 if that is NULL. It panics if the cell has another type.
func (r Row) Int(i int) int64 { return cell[int64](r[i]) }

// Float is like Int.
func (r Row) Float(i int) float64 { return cell[float64](r[i]) }

// Text is like Int.
func (r Row) Text(i int) string { return cell[string](r[i]) }

func cell[T any](v any) (value T) {
	if v == nil {
		return value
	}
	return v.(T)
}

func (e *engine) query(sql string) ([]Row, error) {
	result, err := e.call(query, appendBytes(nil, querySQL, []byte(sql)))
	if err != nil {
		return nil, err
	}
	columns := max(len(result[resultColumns]), 1)
	var cells Row
	for {
		for _, encoded := range result[resultBatches] {
			batch, err := parseFields(encoded)
			if err != nil {
				return nil, err
			}
			if cells, err = appendCells(cells, batch); err != nil {
				return nil, err
			}
			if bytes.Equal(batch.all(batchIsLast), []byte{1}) {
				return slices.Collect(slices.Chunk(cells, columns)), nil
			}
		}
		if result, err = e.reply(query); err != nil {
			return nil, err
		}
	}
}

// appendCells deals out a batch's values, which are stored by type.
func appendCells(cells Row, batch fields) (Row, error) {
	ints, floats, texts, blobs := batch.all(batchInts), batch.all(batchFloats), batch.all(batchStrings), batch[batchBlobs]
	for _, typ := range batch.all(batchTypes) {
		switch typ {
		case cellNull:
			cells = append(cells, nil)
		case cellInt:
			v, n := protowire.ConsumeVarint(ints)
			cells, ints = append(cells, int64(v)), ints[n:]
		case cellFloat:
			v, n := protowire.ConsumeFixed64(floats)
			cells, floats = append(cells, math.Float64frombits(v)), floats[n:]
		case cellString:
			text, rest, _ := bytes.Cut(texts, []byte{0})
			cells, texts = append(cells, string(text)), rest
		case cellBlob:
			cells, blobs = append(cells, blobs[0]), blobs[1:]
		default:
			return nil, fmt.Errorf("the trace processor sent a cell of type %d", typ)
		}
	}
	return cells, nil
}
