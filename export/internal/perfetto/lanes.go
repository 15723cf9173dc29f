package perfetto

import "slices"

// Perfetto sorts the begins and ends on a track by time, keeps the file's order among equal times,
// and lets each end close the latest open slice. Slices that cross on one track therefore swap
// their ends without any error. A row is drawn on as many tracks, its lanes, as it takes to avoid that.

const (
	// maxLanes is how many lanes of a row are remembered. More can be written.
	maxLanes = 32
	// maxBoundLanes limits the height of a row on which hundreds of slices may overlap, such as the
	// collectives that one wait bounded.
	maxBoundLanes = 8
	// maxEdges is how many begins and ends a nesting lane remembers.
	maxEdges = 2048
	// maxDepth keeps clear of the depth of 255, beyond which Perfetto drops slices.
	maxDepth = 64
)

// A flatRow is a row whose slices never nest. The UI packs its lanes, which have one name, into as
// few lines as it can.
type flatRow struct {
	name   string
	parent uint64
	lanes  []flatLane
	// instants is the lane for slices of no length.
	instants uint64
	// deferred keeps the descriptions of the lanes back, in unplaced, until the parent is known.
	deferred bool
	unplaced []uint64
}

type flatLane struct {
	uuid uint64
	end  int64
}

// freeLane returns the first lane that is free from start on, or the number of lanes if none is.
func (r *flatRow) freeLane(start int64) int {
	for i := range r.lanes {
		if r.lanes[i].end <= start {
			return i
		}
	}
	return len(r.lanes)
}

// shortenIfCrowded makes s an instant if it would take the row beyond maxBoundLanes.
func (r *flatRow) shortenIfCrowded(s *slice) {
	if s.end > s.start && r.freeLane(s.start) >= maxBoundLanes {
		s.end = s.start
		s.mark |= markStartOnly
	}
}

func (r *flatRow) draw(enc *encoder, s *slice) {
	if s.end <= s.start {
		if r.instants == 0 {
			r.instants = r.newLane(enc)
		}
		enc.slice(r.instants, s)
		return
	}
	i := r.freeLane(s.start)
	if i == len(r.lanes) {
		if i == maxLanes {
			r.lanes = slices.Delete(r.lanes, 0, 1)
			i--
		}
		r.lanes = append(r.lanes, flatLane{uuid: r.newLane(enc)})
	}
	r.lanes[i].end = s.end
	enc.slice(r.lanes[i].uuid, s)
}

func (r *flatRow) newLane(enc *encoder) uint64 {
	uuid := enc.newUUID()
	if r.deferred && len(r.unplaced) < maxLanes {
		r.unplaced = append(r.unplaced, uuid)
	} else {
		enc.describe(track{uuid: uuid, parent: r.parent, name: r.name})
	}
	return uuid
}

// place settles the parent of a deferred row.
func (r *flatRow) place(enc *encoder, parent uint64) {
	for _, uuid := range r.unplaced {
		enc.describe(track{uuid: uuid, parent: parent, name: r.name})
	}
	r.parent, r.deferred, r.unplaced = parent, false, nil
}

// A nestedRow is a thread's row, on which a slice lies below those that enclose it.
type nestedRow struct {
	// lanes starts with the thread's own track, which is the parent of the others.
	lanes []nestedLane
	// overflowName is the name of those others.
	overflowName string
}

func (r *nestedRow) draw(enc *encoder, s *slice) {
	if s.end <= s.start {
		enc.slice(r.lanes[0].uuid, s)
		return
	}
	for i := range r.lanes {
		if r.lanes[i].insert(s.start, s.end) {
			enc.slice(r.lanes[i].uuid, s)
			return
		}
	}
	if len(r.lanes) == maxLanes {
		r.lanes = slices.Delete(r.lanes, 1, 2)
	}
	lane := nestedLane{uuid: enc.newUUID()}
	lane.insert(s.start, s.end)
	r.lanes = append(r.lanes, lane)
	enc.describe(track{uuid: lane.uuid, parent: r.lanes[0].uuid, name: r.overflowName})
	enc.slice(lane.uuid, s)
}

// A nestedLane knows the latest begins and ends on its track, in the order that Perfetto gives them.
type nestedLane struct {
	uuid  uint64
	edges []edge
	// forgotten is the last edge that was dropped. No slice may start before it.
	forgotten edge
}

// An edge is the begin or the end of a slice.
type edge struct {
	time int64
	// depth is the number of slices that are open after it.
	depth int
}

// insert adds a slice, and returns true, if the edges that would come between its own pair off.
func (l *nestedLane) insert(start, end int64) bool {
	if start < l.forgotten.time {
		return false
	}
	last := l.after(end)
	first := l.after(start)
	outside := l.forgotten.depth
	if first > 0 {
		outside = l.edges[first-1].depth
	}
	inside := l.edges[first:last]
	depth := outside
	for _, e := range inside {
		if depth = e.depth; depth < outside || depth >= maxDepth {
			return false
		}
	}
	if depth != outside || outside >= maxDepth {
		return false
	}

	for i := range inside {
		inside[i].depth++
	}
	l.edges = slices.Insert(l.edges, last, edge{end, outside})
	l.edges = slices.Insert(l.edges, first, edge{start, outside + 1})
	if len(l.edges) >= maxEdges {
		l.forgotten = l.edges[maxEdges/4-1]
		l.edges = slices.Delete(l.edges, 0, maxEdges/4)
	}
	return true
}

// after returns the index of the first edge that is later than t.
func (l *nestedLane) after(t int64) int {
	if n := len(l.edges); n == 0 || l.edges[n-1].time <= t {
		return n
	}
	i, _ := slices.BinarySearchFunc(l.edges, t, func(e edge, t int64) int {
		if e.time <= t {
			return -1
		}
		return 1
	})
	return i
}
