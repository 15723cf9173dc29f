package pygc

import (
	"errors"
	"slices"

	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/machine"
)

// With gc.DEBUG_STATS, the collector prints these before and after its work. They mark it in any
// build, while its name changes with the version and the optimiser, and goes with the symbols.
const (
	firstWords = "gc: collecting generation %d...\n\x00"
	lastWords  = "gc: done, %zd unreachable"
)

const (
	// maxPieces is more than any compiler splits a function into.
	maxPieces = 8
	// maxCode bounds a function's pieces together, since decoding takes far more memory than the code.
	maxCode = 256 << 10
)

// A collector is the function that runs a collection.
type collector struct {
	elffile.Function
	// exits are the addresses of its ways out.
	exits []uint64
}

// findCollectors returns the collector, and any copies that the optimiser has made of it.
func findCollectors(file *elffile.File) ([]collector, error) {
	segments, err := file.Constants()
	if err != nil {
		return nil, err
	}
	pieces, err := file.Pieces(segments)
	if err != nil {
		return nil, err
	}
	first, last := addressesOf(firstWords, segments), addressesOf(lastWords, segments)
	var found []collector
	for _, place := range mayMention(first, segments) {
		f, ok := functionAt(place, pieces)
		// 3.14.0 prints nothing at the end.
		if !ok || !f.mentions(first) || len(last) > 0 && !f.mentions(last) {
			continue
		}
		c := collector{f.entries[0], machine.Exits(f.entries[0].Address, f.pieces)}
		if len(c.exits) > 0 && !slices.ContainsFunc(found, func(other collector) bool { return other.Function == c.Function }) {
			found = append(found, c)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("no function in it is sure to be the collector")
	}
	return found, nil
}

func addressesOf(text string, segments []elffile.Segment) (addresses []uint64) {
	for _, s := range segments {
		addresses = append(addresses, s.Find([]byte(text))...)
	}
	return addresses
}

func mayMention(addresses []uint64, segments []elffile.Segment) (places []uint64) {
	const maxPlaces = 64
	for _, s := range segments {
		for _, address := range addresses {
			if s.IsCode && len(places) < maxPlaces {
				places = append(places, machine.MayMention(machine.Code{Start: s.Address, Bytes: s.Bytes}, address)...)
			}
		}
	}
	return places[:min(len(places), maxPlaces)]
}

// A function is the sum of its pieces.
type function struct {
	pieces    []machine.Code
	entries   []elffile.Function
	mentioned []uint64
}

// functionAt gathers the function that holds an address. Rare code, such as printing, is often in a
// piece of its own, which jumps back into the rest.
func functionAt(address uint64, pieces elffile.Pieces) (f function, ok bool) {
	seen, size := map[elffile.Piece]bool{}, 0
	for queue := []uint64{address}; len(queue) > 0; queue = queue[1:] {
		piece, bytes, ok := pieces.At(queue[0])
		if isTailCall := piece.IsEntry && piece.Address == queue[0]; !ok || isTailCall || seen[piece] {
			continue
		}
		seen[piece] = true
		if size += len(bytes); size > maxCode || len(seen) > maxPieces {
			return function{}, false
		}
		code := machine.Code{Start: piece.Address, Bytes: bytes}
		flow, ok := machine.Follow(code)
		if !ok {
			return function{}, false
		}
		if piece.IsEntry {
			f.entries = append(f.entries, piece.Function)
		}
		f.pieces, f.mentioned = append(f.pieces, code), append(f.mentioned, flow.Mentions...)
		queue = append(queue, flow.Jumps...)
	}
	return f, len(f.entries) == 1
}

func (f function) mentions(addresses []uint64) bool {
	return slices.ContainsFunc(f.mentioned, func(a uint64) bool { return slices.Contains(addresses, a) })
}
