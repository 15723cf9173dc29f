package cpython

import (
	"bytes"
	"encoding/binary"
	"testing"
	"time"
)

type countedMemory struct {
	data []byte
	read int
}

func (m *countedMemory) ReadAt(to []byte, at int64) (int, error) {
	m.read += len(to)
	return bytes.NewReader(m.data).ReadAt(to, at)
}

func TestLongLineTableIsReadOnceForEachCodeObject(t *testing.T) {
	const code, name, table, codeType, count = 0x1000, 0x2000, 0x3000, 7, 100_000
	for _, minor := range []int{11, 12} {
		at := tables[minor]
		m := &countedMemory{data: make([]byte, table+bytesData)}
		// Each instruction is on the next line.
		m.data = append(m.data, bytes.Repeat([]byte{0x80 | (sameLine+1)<<3, 0, 0}, count)...)
		for address, word := range map[int]uint64{
			code: 1, code + objectType: codeType, code + objectSize: count,
			code + at.name: name, code + at.file: name, code + at.lineTable: table,
			name: 1, name + objectSize: 1, name + stringState: 1<<2 | 1<<5 | 1<<6, name + at.ascii: 'f',
			table: 1, table + objectSize: 3 * count,
		} {
			binary.LittleEndian.PutUint64(m.data[address:], word)
		}
		if at.serial != Absent {
			m.data[code+at.serial] = 1
		}
		i := &Interpreter{Minor: minor, memory: memory{m}, at: at, codeType: codeType, sources: newSources()}
		const frames = 1000
		for n := 0; n < count; n += count / frames {
			got, _ := i.Describe(RawFrame{code, uint64(code + at.bytecode + n*codeUnit)})
			if want := (Frame{Function: "f", File: "f", Line: n + 1}); got != want {
				t.Fatalf("3.%d: got %#v, want %#v", minor, got, want)
			}
		}
		if m.read > frames*2*shortTable {
			t.Errorf("3.%d: %d bytes were read", minor, m.read)
		}
	}
}

func TestSourcesStayWithinTheirBudget(t *testing.T) {
	c := newSources()
	longest := decodeLines(11, bytes.Repeat([]byte{0x80 | (sameLine+1)<<3}, maxLineTable), 1)
	for address := range uint64(20) {
		c.keep(address/2, &source{lines: longest})
		if c.size > sourceBudget || c.find(address/2) == nil {
			t.Fatalf("%d bytes in %d sources", c.size, len(c.byAddress))
		}
	}
}

func TestLongTablesAreReadAtABoundedRate(t *testing.T) {
	c, now, allowed := newSources(), time.Now(), 0
	for range 100 {
		if c.mayRead(maxLineTable, now) {
			allowed++
		}
	}
	if allowed != 4 || !c.mayRead(maxLineTable, now.Add(time.Second)) {
		t.Errorf("%d tables at once, or none a second later", allowed)
	}
}
