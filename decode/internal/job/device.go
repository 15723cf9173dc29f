package job

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// BusAddress returns the PCI address for a bus id as NCCL keeps it, or "" for 0.
func BusAddress(id uint64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("%04x:%02x:%02x.%x", id>>20, id>>12&0xff, id>>4&0xff, id&0xf)
}

// Devices holds what is known of a process's AMD GPUs. The zero Devices knows of none.
type Devices struct {
	gpus Table[record.PCI, *GPU]
	// places holds nil for the host.
	places Table[place, *GPU]
}

type place struct{ handle, queueID uint64 }

// A GPU is an AMD GPU as one process sees it.
type GPU struct {
	// Name is its PCI address.
	Name string
	// ID is KFD's.
	ID event.Optional[uint64]
	// Agent is the process's handle for it, and Index its place in ROCr's list of GPUs.
	Agent, Index event.Optional[uint64]
	Clock        Clock
}

// Define takes a record.DefineGPU or a record.DefinePlace.
func (d *Devices) Define(r record.Record) {
	if d.gpus == nil {
		d.gpus, d.places = Table[record.PCI, *GPU]{}, Table[place, *GPU]{}
	}
	if r.Kind() == record.DefineGPU {
		gpu := d.at(r.OrZero(record.GPUAddress))
		gpu.ID = Hit{Record: r}.Optional(record.GPUID)
		gpu.Clock.define(r)
		return
	}
	var gpu *GPU
	handle := r.OrZero(record.PlaceHandle)
	if address, ok := r.Get(record.PlaceGPU); ok {
		gpu = d.at(address)
		if index, ok := r.Get(record.PlaceIndex); ok {
			gpu.Agent, gpu.Index = event.Some(handle), event.Some(index)
		}
	}
	d.places.Put(place{handle, r.OrZero(record.PlaceQueueID)}, gpu)
}

func (d *Devices) at(address uint64) *GPU {
	gpu := d.gpus[record.PCI(address)]
	if gpu == nil {
		gpu = &GPU{Name: record.PCI(address).String()}
		d.gpus.Put(record.PCI(address), gpu)
	}
	return gpu
}

// ByID returns the GPU that KFD calls so, or nil.
func (d *Devices) ByID(id uint64) (found *GPU) {
	for _, gpu := range d.gpus {
		// A damaged capture may give two the same id, and must still decode the same way each time.
		if gpu.ID == event.Some(id) && (found == nil || gpu.Name < found.Name) {
			found = gpu
		}
	}
	return found
}

// Place returns the GPU of an agent or a pool, or nil for the host, and whether it is known.
func (d *Devices) Place(handle uint64) (_ *GPU, known bool) {
	gpu, known := d.places[place{handle: handle}]
	return gpu, known
}

// OfQueue returns the GPU that runs a queue, or nil.
func (d *Devices) OfQueue(address, id uint64) *GPU { return d.places[place{address, id}] }
