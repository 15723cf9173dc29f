//go:build linux

package rocm

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/agent"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

// maxPlaces is well above the agents, pools and queues that a process has at one time.
const maxPlaces = 4096

// devices writes the definitions of a process's GPUs, and of what belongs to each.
type devices struct {
	finder *agent.Finder
	// clocks is nil without the driver.
	clocks *clocks
	// agents holds the fields of a DefinePlace record for each GPU, once ROCr has been initialised.
	agents []record.Fields
	// stated is kept for each source, since the decoder interleaves them by time.
	stated [record.Sources]statement
	places map[placeKey]*place
}

type statement struct {
	segment uint64
	gpus    *[]record.Fields
}

// A placeKey has a queue's id, which tells it from an earlier one at its address.
type placeKey struct{ handle, id uint64 }

type place struct {
	// fields is nil while the place is not known.
	fields    record.Fields
	definedIn uint64
}

func newDevices(finder *agent.Finder, clocks *clocks) *devices {
	d := &devices{finder: finder, clocks: clocks, places: map[placeKey]*place{}}
	d.findAgents()
	return d
}

func (d *devices) findAgents() {
	for index, handle := range d.finder.GPUs() {
		if found, ok := d.finder.Agent(handle); ok {
			fields := placeFields(handle, found)
			fields[record.PlaceIndex] = uint64(index)
			d.agents = append(d.agents, fields)
		}
	}
}

func placeFields(handle uint64, found agent.Place) record.Fields {
	if found.Host {
		return record.Fields{record.PlaceHandle: handle}
	}
	return record.Fields{record.PlaceHandle: handle, record.PlaceGPU: uint64(found.GPU)}
}

// restate defines the GPUs once in a segment, and whenever their clocks have been read again.
func (d *devices) restate(source record.Source, out recorder.Margin) {
	now := statement{segment: out.Segment()}
	if d.clocks != nil {
		now.gpus = d.clocks.latest.Load()
	}
	if now == d.stated[source] {
		return
	}
	if d.stated[source] = now; d.agents == nil {
		d.findAgents()
	}
	for _, fields := range d.agents {
		out.Write(record.DefinePlace, fields, nil)
	}
	if now.gpus != nil {
		for _, fields := range *now.gpus {
			out.Write(record.DefineGPU, fields, nil)
		}
	}
}

func (d *devices) defineAgent(handle uint64, out recorder.Margin) {
	d.define(placeKey{handle: handle}, (*agent.Finder).Agent, out)
}

func (d *devices) definePool(handle uint64, out recorder.Margin) {
	d.define(placeKey{handle: handle}, (*agent.Finder).Pool, out)
}

func (d *devices) defineQueue(address, id uint64, out recorder.Margin) {
	d.define(placeKey{address, id}, (*agent.Finder).Queue, out)
}

func (d *devices) define(key placeKey, find func(*agent.Finder, uint64) (agent.Place, bool), out recorder.Margin) {
	p := d.places[key]
	if p == nil {
		if len(d.places) >= maxPlaces {
			clear(d.places)
		}
		p = new(place)
		d.places[key] = p
	}
	if p.definedIn == out.Segment() || key.handle == 0 {
		return
	}
	p.definedIn = out.Segment()
	if p.fields == nil {
		found, ok := find(d.finder, key.handle)
		if !ok {
			return
		}
		p.fields = placeFields(key.handle, found)
	}
	out.Write(record.DefinePlace, p.fields, nil)
}
