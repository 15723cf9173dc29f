//go:build linux

package drm

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// maxEngines is above the kinds that any driver has.
const maxEngines = 16

// A clientID is the same for all descriptors of one open file, in any process.
type clientID struct{ gpu, id string }

// A client is what fdinfo says of one open file, as in the kernel's drm-usage-stats.rst.
type client struct {
	clientID
	engines map[string]*engine
	regions map[string]*region
}

// An engine has nanoseconds, or else cycles out of totalCycles.
type engine struct {
	nanoseconds, cycles, totalCycles, capacity uint64
	timed                                      bool
}

// A region of memory has as many bytes as the best key for it says.
type region struct {
	bytes uint64
	rank  int
}

// regionKeys go from worst to best. drm-memory is the older name of drm-resident.
var regionKeys = []string{"total-", "memory-", "resident-"}

var soundName = regexp.MustCompile(`^[a-z0-9_-]{1,24}$`)

// parse returns nil for a file that is no DRM client's.
func parse(fdinfo string) *client {
	c := &client{engines: map[string]*engine{}, regions: map[string]*region{}}
	for line := range strings.Lines(fdinfo) {
		key, value, _ := strings.Cut(line, ":")
		key, isDRM := strings.CutPrefix(key, "drm-")
		words := strings.Fields(value)
		switch {
		case !isDRM || len(words) == 0:
		case key == "pdev":
			c.gpu = words[0]
		case key == "client-id":
			c.id = words[0]
		default:
			if n, err := strconv.ParseUint(words[0], 10, 64); err == nil {
				c.take(key, n, strings.Join(words[1:], " "))
			}
		}
	}
	if c.gpu == "" || c.id == "" {
		return nil
	}
	return c
}

func (c *client) take(key string, n uint64, unit string) {
	if e := c.engine(key, "engine-capacity-"); e != nil {
		e.capacity = n
	} else if e := c.engine(key, "engine-"); e != nil {
		e.nanoseconds, e.timed = n, unit == "ns"
	} else if e := c.engine(key, "total-cycles-"); e != nil {
		e.totalCycles = n
	} else if e := c.engine(key, "cycles-"); e != nil {
		e.cycles = n
	} else {
		c.takeMemory(key, n, unit)
	}
}

// engine returns nil unless the key has this prefix.
func (c *client) engine(key, prefix string) *engine {
	name, found := strings.CutPrefix(key, prefix)
	if !found {
		return nil
	}
	e := cmp.Or(c.engines[name], new(engine))
	if soundName.MatchString(name) && len(c.engines) < maxEngines {
		c.engines[name] = e
	}
	return e
}

func (c *client) takeMemory(key string, n uint64, unit string) {
	shift, known := map[string]int{"": 0, "KiB": 10, "kB": 10, "MiB": 20}[unit]
	for rank, prefix := range regionKeys {
		name, found := strings.CutPrefix(key, prefix)
		if had := c.regions[name]; found && known && (had == nil || had.rank < rank) {
			c.regions[name] = &region{n << shift, rank}
		}
	}
}

// memory sums the regions whose names start in one of these ways, and reports whether there are any.
func (c *client) memory(prefixes []string) (bytes uint64, known bool) {
	for name, r := range c.regions {
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				bytes, known = bytes+r.bytes, true
			}
		}
	}
	return bytes, known
}

// share returns the percentage of a time for which the engines of this kind worked. A count may dip, and
// then keeps its earlier value.
func (e *engine) share(before engine, nanoseconds float64) (percent float64, known bool) {
	e.nanoseconds, e.cycles = max(e.nanoseconds, before.nanoseconds), max(e.cycles, before.cycles)
	busy, all := float64(e.nanoseconds-before.nanoseconds), nanoseconds
	if !e.timed {
		if before.totalCycles == 0 || e.totalCycles <= before.totalCycles {
			return 0, false
		}
		busy, all = float64(e.cycles-before.cycles), float64(e.totalCycles-before.totalCycles)
	}
	return 100 * busy / all / float64(max(e.capacity, 1)), true
}
