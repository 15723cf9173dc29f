package codeobject

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxObjects is room for a thousand objects on each of 32 GPUs.
const maxObjects = 1 << 15

// An entry is what the link map says of an object. It is the same for as long as the object stays
// loaded.
type entry struct {
	// node is the address of the struct link_map, start its l_addr and name its l_name.
	node, start, name uint64
	// serial is the number of the object's executable, which is at serialAt.
	serial, serialAt uint64
	numbered         bool
}

type links struct{ next, previous uint64 }

var errChanging = errors.New("it keeps changing")

// settledEntries walks the link map until two walks agree, of which the last Refresh may be one.
// That is a better test than r_state, which misses a change that began and ended during a walk, and
// which stays at RT_ADD while a debugger holds the job at r_brk.
func (t *Table) settledEntries() ([]entry, error) {
	const attempts, pause = 8, 200 * time.Microsecond
	before := make([]entry, len(t.listed))
	serialAt := make(map[uint64]uint64, len(t.listed))
	for i, o := range t.listed {
		before[i], serialAt[o.entry.node] = o.entry, o.entry.serialAt
	}
	var failure error
	for range attempts {
		entries, err := t.walk(serialAt)
		if err != nil {
			failure = err
			time.Sleep(pause)
			continue
		}
		// Objects are added at the end, and one that is gone again is caught when it is read.
		if len(entries) >= len(before) && slices.Equal(entries[:len(before)], before) {
			return entries, nil
		}
		before, failure = entries, errChanging
	}
	return nil, fmt.Errorf("read ROCr's list of code objects: %w", failure)
}

func (t *Table) walk(serialAt map[uint64]uint64) ([]entry, error) {
	const rMapAt = 8
	head := t.memory.words(t.rDebug+rMapAt, 1)
	if len(head) == 0 {
		return nil, errUnreadable
	}
	var entries []entry
	for node, previous := head[0], uint64(0); node != 0; {
		if len(entries) == maxObjects {
			return nil, fmt.Errorf("it has more than %d entries", maxObjects)
		}
		e, links, err := t.readEntry(node, serialAt[node])
		if err != nil {
			return nil, err
		}
		// This also ends a list that runs in a circle.
		if links.previous != previous {
			return nil, fmt.Errorf("the entry at %#x does not link back", node)
		}
		entries = append(entries, e)
		node, previous = links.next, node
	}
	return entries, nil
}

// readEntry takes the place where the node's serial number last was, or 0.
func (t *Table) readEntry(node, serialAt uint64) (entry, links, error) {
	const lAddr, lName, lNext, lPrev, size = 0, 1, 3, 4, 5
	fields := t.memory.words(node, size)
	if len(fields) < size {
		return entry{}, links{}, errUnreadable
	}
	// The loader clears a node when it takes it out.
	if fields[lName] == 0 {
		return entry{}, links{}, fmt.Errorf("the entry at %#x has no name", node)
	}
	e := entry{node: node, start: fields[lAddr], name: fields[lName]}
	e.serial, e.serialAt, e.numbered = t.memory.serialOf(node, serialAt)
	return e, links{next: fields[lNext], previous: fields[lPrev]}, nil
}
