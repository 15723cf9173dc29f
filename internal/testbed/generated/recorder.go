package generated

import (
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

// Kernel is the name of the kernel that computes.
const Kernel = "layer_forward"

const (
	stream                          = 0x10
	computeKernel, collectiveKernel = 0x1000, 0x2000
	// reportDelay is how long after a kernel's end CUPTI's record of it comes.
	reportDelay = int64(50 * time.Millisecond)
)

var kernels = map[uint64]string{computeKernel: Kernel, collectiveKernel: "ncclDevKernel_AllReduce_Sum_u8_RING_LL"}

// Each kind of record stands for one function, which has its number.
var functions = map[record.Kind]string{
	record.Launch: "cuLaunchKernel", record.Sync: "cuStreamSynchronize", record.EventRecord: "cuEventRecord",
	record.Collective: "ncclAllReduce", record.Plan: "ncclLaunchKernel", record.Task: "ncclLaunchKernel",
	record.AgentCall: "gtrace_call", record.AgentWork: "gtrace_works",
}

// A recorder writes what one rank's probes would. It is given true times.
type recorder struct {
	host     *host
	handle   uint32
	device   bool
	launches uint64
}

func (r *recorder) write(kind, function record.Kind, time int64, fields record.Fields, tail string) {
	e := record.Envelope{Kind: kind, Call: uint16(function), Process: r.handle, Thread: 1000 + r.handle - 1, Time: r.host.boot(time)}
	r.host.pending = append(r.host.pending, record.New(e, fields, []byte(tail)))
}

func (r *recorder) hit(kind record.Kind, time int64, fields record.Fields) {
	r.write(kind, kind, time, fields, "")
}

func (r *recorder) kernel(called, start, end int64) { r.launch(computeKernel, called, start, end) }

func (r *recorder) launch(function uint64, called, start, end int64) {
	r.hit(record.Launch, called, record.Fields{record.LaunchFunction: function, record.LaunchStream: stream})
	if r.launches++; !r.device {
		return
	}
	r.hit(record.AgentCall, called, record.Fields{record.CallCorrelation: r.launches})
	r.hit(record.AgentWork, end+reportDelay, record.Fields{
		record.WorkType: record.WorkIsKernel, record.WorkCorrelation: r.launches, record.WorkStream: 7,
		record.WorkStart: r.host.unix(r.host.boot(start)), record.WorkEnd: r.host.unix(r.host.boot(end)),
	})
}

func (r *recorder) collective(called, start, end int64, c communicator, place, seq int) {
	const allReduce = uint64(record.AllReduce)
	handle := uint64(c.name[0])
	r.write(record.Collective, record.Collective, called, record.Fields{
		record.CollectiveFunction: allReduce, record.CommHandle: handle, record.CommHash: handle<<56 | uint64(c.first)<<32,
		record.CommRank: uint64(place), record.CommRanks: uint64(c.size), record.CommName: 1,
		record.CollectiveStream: stream, record.CollectiveCount: Bytes, record.CollectiveType: 0,
	}, c.name)
	r.hit(record.Plan, called, record.Fields{
		record.PlanComm: handle, record.PlanOwnComm: handle, record.PlanTasks: 1, record.PlanDeferred: 0,
		record.PlanSequence + record.Field(allReduce): uint64(seq),
	})
	r.hit(record.Task, called, record.Fields{record.TaskFunction: allReduce, record.TaskCount: Bytes, record.TaskType: 0})
	r.launch(collectiveKernel, called, start, end)
}

func (r *recorder) recordEvent(time int64, event uint64) {
	r.hit(record.EventRecord, time, record.Fields{record.HandleStream: stream, record.HandleEvent: event})
}

func (r *recorder) sync(began, returned int64, event uint64) {
	fields := record.Fields{record.HandleStream: stream}
	if event != 0 {
		fields = record.Fields{record.HandleEvent: event}
	}
	r.hit(record.Sync, began, fields)
	r.write(record.Return, record.Sync, returned, record.Fields{record.ReturnStatus: 0}, "")
}
