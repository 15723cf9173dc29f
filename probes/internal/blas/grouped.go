package blas

import (
	"math"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// grouped describes a function that takes an array for each parameter of a product. The groups are
// walked as a list whose link is the number of groups left, and each moves a cursor in every array.
func grouped(f function, intSize int) *probe.Record {
	const enumSize = 4
	count := f.integer("groups", intSize)
	head := probe.Fields{record.GEMMIntSize: probe.Constant(intSize), record.GEMMType: f.typeOfA(), record.GroupsLeft: count}

	// A probe can only add, so the count goes down by wrapping around in 32 bits.
	const wrapped = record.GEMMType
	left := probe.Previous(wrapped).Int()
	node := probe.Fields{
		record.GEMMIntSize: probe.Constant(intSize), wrapped: plus(probe.Arg(0), math.MaxUint32), record.GroupsLeft: left,
	}
	for i, array := range []struct {
		name  string
		field record.Field
		size  int
	}{
		{"transa", record.GEMMTransA, enumSize}, {"transb", record.GEMMTransB, enumSize},
		{"m", record.GEMMM, intSize}, {"n", record.GEMMN, intSize}, {"k", record.GEMMK, intSize}, {"batch", record.GEMMBatch, intSize},
	} {
		cursor := record.GroupCursors + record.Field(i)
		head[cursor] = f.arg(array.name)
		// Sums are made before memory is read, so the cursor is past the element by then.
		node[cursor] = plus(probe.Previous(cursor), uint32(array.size))
		node[array.field] = probe.Previous(cursor).At(-array.size, array.size)
	}
	return &probe.Record{
		Kind: record.GroupedGEMM, Fields: head, Link: count,
		Node: &probe.Record{Kind: record.GEMMGroup, Fields: node, Link: left},
	}
}

func plus(v probe.Value, n uint32) probe.Value {
	v.Constant = n
	return v
}
