//go:build linux

package bpf

import (
	"encoding/binary"
	"testing"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

func TestEnvelopeIsTheSameInCAndGo(t *testing.T) {
	fromC, err := binary.Append(nil, binary.LittleEndian, gtraceEnvelope{
		Length: record.EnvelopeSize, Kind: 2, Call: 3, Process: 4, Thread: 5, Time: 6, Source: 7,
	})
	fromGo := record.New(record.Envelope{Kind: 2, Call: 3, Process: 4, Thread: 5, Time: 6, Source: 7}, nil, nil)
	if err != nil || string(fromC) != string(fromGo) {
		t.Errorf("C has % x (%v), Go has % x", fromC, err, []byte(fromGo))
	}
}

func TestEveryTableFitsInARow(t *testing.T) {
	for _, table := range library.Tables {
		for _, call := range table.Calls {
			for _, r := range []*probe.Record{call.Entry, call.Return} {
				if r == nil {
					continue
				}
				if _, err := compile(r, 0); err != nil {
					t.Errorf("%s: %v", call.Symbol, err)
				}
			}
		}
	}
}

func reads(row gtraceRow) (found [][2]int) {
	for _, step := range row.Steps[:row.StepCount] {
		if step.ReadSize > 0 {
			found = append(found, [2]int{int(step.Displacement), int(step.ReadSize)})
		}
	}
	return found
}

func TestNeighboursShareOneReadThatEndsWithTheLast(t *testing.T) {
	p := probe.Arg(0)
	row, err := compile(&probe.Record{Fields: probe.Fields{0: p.At(40, 4), 1: p.At(8, 8), 2: p.At(1000, 1)}}, 0)
	if got := reads(row); err != nil || len(got) != 2 || got[0] != [2]int{8, 36} || got[1] != [2]int{1000, 1} {
		t.Errorf("reads %v, error %v", got, err)
	}
}

func TestStackArgumentsFollowAShiftedStack(t *testing.T) {
	row, err := compile(&probe.Record{Fields: probe.Fields{0: probe.Stack.At(8, 8), 1: probe.Arg(0).At(8, 8)}}, 16)
	if got := reads(row); err != nil || len(got) != 2 || got[0] != [2]int{8, 8} || got[1] != [2]int{24, 8} {
		t.Errorf("reads %v, error %v", got, err)
	}
}

func TestTooManyFieldsAreRefused(t *testing.T) {
	if _, err := compile(&probe.Record{Fields: probe.Fields{record.MaxFields - 1: probe.Arg(0)}}, 0); err == nil {
		t.Error("no error")
	}
}

func TestGuardedReadComesAfterItsGuard(t *testing.T) {
	row, err := compile(&probe.Record{Fields: probe.Fields{0: probe.Arg(0).If(1).At(8, 8), 1: probe.Arg(0).At(16, 1)}}, 0)
	if guard, guarded := row.Steps[0], row.Steps[1]; err != nil || guard.To != 1 || guarded.ReadSize != 8 || int(guarded.Guard) != valuesAt+8 {
		t.Errorf("steps %+v, error %v", row.Steps[:2], err)
	}
}

func TestFullRowLendsAFieldsSlotOnlyToAPointerWithOneReader(t *testing.T) {
	const last = record.Field(len(scratch.Values) - 1)
	pointer := probe.Arg(0).At(0, 8)
	row, err := compile(&probe.Record{Fields: probe.Fields{last: pointer.At(8, 8)}}, 0)
	if first, second := row.Steps[0], row.Steps[1]; err != nil || first.To != uint8(last) || int(second.Base) != valuesAt+8*int(last) {
		t.Errorf("steps %+v, error %v", row.Steps[:2], err)
	}
	if _, err := compile(&probe.Record{Fields: probe.Fields{0: pointer.At(800, 8), last: pointer.At(8, 8)}}, 0); err == nil {
		t.Error("a pointer that two fields need was overwritten by one of them")
	}
}
