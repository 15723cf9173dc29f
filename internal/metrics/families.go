package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// A family is the metrics of one kind of event. Those that it lacks are nil.
type family struct {
	labels                            []string
	calls, bytes, seconds, value, sum *prometheus.Desc
	timed                             *timedFamily
}

func (f *family) isSampled() bool { return f.value != nil || f.sum != nil }

type timedFamily struct {
	duration, shortest, longest *prometheus.Desc
	rates                       []*prometheus.Desc
}

// labels are those that a family has beyond a process's.
type labels []string

func (l labels) describe(name, help string) *prometheus.Desc {
	return describe(name, help, slices.Concat([]string{"pid", "rank"}, l)...)
}

func (l labels) timed(name string, rates ...*prometheus.Desc) *timedFamily {
	return &timedFamily{
		duration: l.describe(name+"_duration_seconds", "How long each "+name+" took by the GPU's clock."),
		shortest: l.describe(name+"_shortest_seconds", "The shortest "+name+" in the last window, by the GPU's clock."),
		longest:  l.describe(name+"_longest_seconds", "The longest "+name+" in the last window, by the GPU's clock."),
		rates:    rates,
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("gtrace_"+name, help, labels, nil)
}

var (
	plain        = labels{}
	ofCollective = labels{"op", "comm", "nranks", "nnodes", "gpu", "dtype", "algo", "proto", "size"}
	ofMatmul     = labels{"op", "dtype"}
	ofCopy       = labels{"direction"}
	ofMemory     = labels{"memory"}
	ofCollection = labels{"generation"}
	ofDriver     = labels{"event", "trigger", "gpu"}
	ofSample     = labels{"name", "unit", "gpu", "vgpu"}
)

var (
	collectives = &family{
		labels: ofCollective,
		calls:  ofCollective.describe("collective_calls_total", "Collectives, sends and receives."),
		bytes:  ofCollective.describe("collective_bytes_total", "Their count times the size of their type."),
		timed: ofCollective.timed("collective",
			ofCollective.describe("collective_algorithm_bandwidth_bytes_per_second", "Algorithm bandwidth in the last window, by the GPU's clock."),
			ofCollective.describe("collective_bus_bandwidth_bytes_per_second", "Bus bandwidth in the last window, by the GPU's clock.")),
	}
	matmuls = &family{
		labels: ofMatmul,
		calls:  ofMatmul.describe("matmul_calls_total", "Matrix products and passes of flash attention."),
		timed:  ofMatmul.timed("matmul", ofMatmul.describe("matmul_tflops", "10^12 operations a second in the last window, by the GPU's clock.")),
	}
	kernels = &family{calls: plain.describe("kernel_launches_total", "Kernels.")}
	graphs  = &family{calls: plain.describe("graph_launches_total", "Replays of graphs.")}
	copies  = &family{
		labels: ofCopy,
		calls:  ofCopy.describe("copies_total", "Memory copies."),
		bytes:  ofCopy.describe("copy_bytes_total", "The size of memory copies."),
	}
	allocations = &family{
		labels: ofMemory,
		calls:  ofMemory.describe("allocations_total", "Allocations from the driver."),
		bytes:  ofMemory.describe("allocated_bytes_total", "The size of allocations from the driver."),
	}
	frees = &family{labels: ofMemory, calls: ofMemory.describe("frees_total", "Allocations given back to the driver.")}
	waits = &family{
		calls:   plain.describe("waits_total", "Waits of the host for the GPU."),
		seconds: plain.describe("wait_seconds_total", "The time in waits of the host for the GPU."),
	}
	collections = &family{
		labels:  ofCollection,
		calls:   ofCollection.describe("gc_collections_total", "Runs of Python's garbage collector."),
		seconds: ofCollection.describe("gc_seconds_total", "The time in Python's garbage collector."),
	}
	loaderWaits = &family{
		calls:   plain.describe("dataloader_waits_total", "Waits for PyTorch's DataLoader that sampling found."),
		seconds: plain.describe("dataloader_seconds_total", "The time in waits for PyTorch's DataLoader."),
	}
	driverEvents = &family{
		labels:  ofDriver,
		calls:   ofDriver.describe("kfd_events_total", "Events of AMD's kernel driver."),
		bytes:   ofDriver.describe("kfd_bytes_total", "The memory that events of AMD's kernel driver concerned."),
		seconds: ofDriver.describe("kfd_seconds_total", "How long events of AMD's kernel driver lasted."),
	}
	samples = &family{labels: ofSample, value: ofSample.describe("sampled_value", "The latest sample of a value that changes over time.")}
	amounts = &family{labels: ofSample, sum: ofSample.describe("sampled_total", "The sum of a GPU's counts or times over all its samples.")}
)

var (
	processInfo = labels{"command"}.describe("process_info", "1 for each process that uses a GPU.")
	idle        = plain.describe("idle_seconds", "The time since the process last made progress.")
	stalled     = plain.describe("stalled", "1 while the process has made no progress for the time of --stall.")
	straggler   = labels{"cause"}.describe("straggler", "1 if the process held up its peers in the last window.")

	probed           = describe("processes", "Processes that have probes.")
	stalls           = describe("stalls_total", "Times that some ranks stopped making progress.")
	hang             = describe("hang", "1 while a stall lasts whose snapshot showed a hang.")
	hangInfo         = describe("hang_info", "1 for each finding of the verdict on the hang.", "cause", "at_fault")
	dumps            = describe("dumps_total", "Dumps that were written.", "reason")
	dumpFailures     = describe("dump_failures_total", "Dumps that could not be written.", "reason")
	dumping          = describe("dump_in_progress", "1 while a dump is being written.")
	lastDumpTime     = describe("last_dump_timestamp_seconds", "When the last dump was complete.")
	lastDumpDuration = describe("last_dump_duration_seconds", "How long the last dump took.")
	keptBytes        = describe("kept_bytes", "The memory that holds the next dump.")
	keptSeconds      = describe("kept_seconds", "The time that the next dump would hold.")
	records          = describe("records_total", "Records that the probes delivered.")
	lostRecords      = describe("lost_records_total", "Records that did not fit in the ring.")
	losses           = describe("losses_total", "Stretches in which calls or the driver's events went unseen.", "cause")
	skippedRecords   = describe("skipped_records_total", "Records that the metrics lack, because decoding fell behind.")
	attachFailures   = describe("attach_failures_total", "Times that a process could not be given all its probes.")
	overhead         = describe("probe_overhead_ratio", "The probes' estimated cost, as a share of the worst process's time.")
	shed             = describe("shed", "1 for each group of probes that --max-overhead keeps out of some process.", "probes")
	overflowedEvents = describe("overflowed_events_total", "Events that met a limit on series.")
)
