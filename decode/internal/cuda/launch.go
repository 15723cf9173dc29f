package cuda

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A Launch is a kernel that is about to be queued.
type Launch struct {
	Kernel *job.Pending
	Stream *job.Stream
	Thread *job.Thread
	// ByNCCL says that the kernel's stub or its caller is NCCL's.
	ByNCCL bool
}

// An announcement is a launch as the runtime saw it.
type announcement struct {
	// function is a host stub, or a handle.
	function, caller *job.Address
	gridX            uint64
	call             uint16
}

func (d *Decoder) announce(h job.Hit) {
	// One of the runtime's functions may call another, but not itself.
	if unmet, ok := d.announced[h.On.ID]; ok && unmet.call == h.Call() {
		d.process.Note(record.NoteInfo{
			Code:    "launch_not_in_driver",
			Message: "some of the runtime's launches are missing: they failed, or did not pass the driver's exported functions",
		})
	}
	d.announced.Put(h.On.ID, announcement{
		function: d.process.Address(h, record.LaunchFunction),
		caller:   d.process.Address(h, record.LaunchCaller),
		gridX:    h.OrZero(record.LaunchGridX),
		call:     h.Call(),
	})
}

func (d *Decoder) launch(h job.Hit) {
	var stub, caller *job.Address
	if a, ok := d.announced[h.On.ID]; ok {
		delete(d.announced, h.On.ID)
		// A runtime call that failed early leaves its announcement to some other launch.
		if a.gridX == h.OrZero(record.LaunchGridX) {
			stub, caller = a.function, a.caller
		}
	}

	e := d.process.NewEvent(event.KindKernel, "", h)
	if caller != nil { // the driver's own caller is the runtime
		d.process.StackOf(h, caller).Give(e)
	} else {
		caller = d.process.Address(h, record.LaunchCaller)
	}
	e.Name, e.NamedBy = nameKernel(stub, d.process.Address(h, record.LaunchFunction), caller)
	e.Launch = d.process.NewLaunch()
	for i := range record.Field(3) {
		e.Grid[i], e.Block[i] = uint32(h.OrZero(record.LaunchGridX+i)), uint32(h.OrZero(record.LaunchBlockX+i))
	}
	stream := d.process.Stream(h, record.LaunchStream)
	d.observer(Launch{Kernel: e, Stream: stream, Thread: h.On, ByNCCL: stub.InNCCL() || caller.InNCCL()})
	if e.NamedBy == event.ByCaller && !d.notedCaller && !d.process.CUPTI {
		d.notedCaller = true
		d.process.Note(record.NoteInfo{
			Code:    "kernel_named_by_caller",
			Message: "some kernels bear their caller's name, because they have no host stub and their look-up was not seen",
			Cure:    "have the probes in before the job's first step",
		})
	}
	d.process.Submit(stream, h.On, e)
}

// nameKernel takes the best name there is. Any of the three may be nil.
func nameKernel(stub, handle, caller *job.Address) (name, by string) {
	switch {
	case stub.IsSymbol() && !stub.LookedUp():
		return stub.Name(), event.ByStub
	case stub.IsSymbol():
		return stub.Name(), event.ByLookup
	case handle.IsSymbol() && handle.LookedUp():
		return handle.Name(), event.ByLookup
	case stub != nil:
		return stub.Place(), event.ByStub
	case handle.LookedUp():
		return handle.Place(), event.ByLookup
	case caller != nil:
		return caller.Name(), event.ByCaller
	}
	return "unknown kernel", ""
}
