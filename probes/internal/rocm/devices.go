//go:build linux

package rocm

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/hsaagent"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// devices writes the definitions of a process's GPUs, and of what belongs to each.
type devices struct {
	memory *space.Space
	// finder needs no library to tell where a handle is. runtimes has one for each, to list its GPUs.
	finder   *hsaagent.Finder
	runtimes []*hsaagent.Finder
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

func newDevices(memory *space.Space, clocks *clocks) *devices {
	return &devices{memory: memory, finder: hsaagent.NewFinder(memory, nil), clocks: clocks, places: map[placeKey]*place{}}
}

func (d *devices) add(runtime *hsaagent.Finder) {
	d.runtimes, d.stated = append(d.runtimes, runtime), [record.Sources]statement{}
	d.findAgents()
}

// findAgents takes the GPUs of the first runtime that has been initialised.
func (d *devices) findAgents() {
	for i := 0; i < len(d.runtimes) && d.agents == nil; i++ {
		for index, handle := range d.runtimes[i].GPUs() {
			if found, ok := d.finder.Agent(handle); ok {
				fields := placeKey{handle: handle}.fields(found)
				fields[record.PlaceIndex] = uint64(index)
				d.agents = append(d.agents, fields)
			}
		}
	}
}

func (k placeKey) fields(found hsaagent.Place) record.Fields {
	fields := record.Fields{record.PlaceHandle: k.handle}
	if !found.Host {
		fields[record.PlaceGPU] = uint64(found.GPU)
	}
	if k.id != 0 {
		fields[record.PlaceQueueID] = k.id
	}
	return fields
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
	d.stated[source] = now
	d.findAgents()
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
	d.define(placeKey{handle: handle}, d.finder.Agent, out)
}

func (d *devices) definePool(handle uint64, out recorder.Margin) {
	d.define(placeKey{handle: handle}, d.finder.Pool, out)
}

func (d *devices) defineQueue(address, id uint64, out recorder.Margin) {
	d.define(placeKey{address, id}, func(address uint64) (hsaagent.Place, bool) {
		found, ok := d.finder.Queue(address)
		return found, ok && d.memory.Word(address+rocr.QueueID) == id
	}, out)
}

func (d *devices) queueCreated(r record.Record) {
	key := placeKey{r.OrZero(record.QueueAddress), r.OrZero(record.QueueID)}
	if found, ok := d.finder.Agent(r.OrZero(record.QueueAgent)); ok {
		put(d.places, key, &place{fields: key.fields(found)})
	}
}

func (d *devices) define(key placeKey, find func(uint64) (hsaagent.Place, bool), out recorder.Margin) {
	p := d.places[key]
	if p == nil {
		p = new(place)
		put(d.places, key, p)
	}
	if p.definedIn == out.Segment() || key.handle == 0 {
		return
	}
	p.definedIn = out.Segment()
	if p.fields == nil {
		found, ok := find(key.handle)
		if !ok {
			return
		}
		p.fields = key.fields(found)
	}
	out.Write(record.DefinePlace, p.fields, nil)
}
