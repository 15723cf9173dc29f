package rocr

// Offsets in amd_signal_t and what follows it, as in bpf/signal.h.
const (
	SignalKind      = 0
	SignalValue     = 8
	SignalStart     = 32
	SignalEnd       = 40
	SignalQueue     = 48
	SignalCopyStart = 64
	SignalCopyEnd   = 96
	SignalSize      = 104
)

// UserSignal is the kind of a completion signal.
const UserSignal = 1

// Offsets in amd_queue_t, as in bpf/queue.h.
const (
	QueueFeatures   = 4
	QueueRing       = 8
	QueueDoorbell   = 16
	QueueSize       = 24
	QueueID         = 32
	QueueWriteIndex = 56
	QueueReadIndex  = 128
)

// LinkMap is the variable through which debuggers find the code objects.
const LinkMap = "_amdgpu_r_debug"
