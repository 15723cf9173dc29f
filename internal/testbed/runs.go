package testbed

import (
	"cmp"
	"slices"
	"time"
)

// A Channel is one channel's share of a Task. All tasks of a batch have the same times.
type Channel struct {
	ID int `json:"id"`
	// Counter is the number under which the kernel wrote the times into NCCL's profiler rings, or 0
	// if NCCL did not ask it to.
	Counter    uint64 `json:"counter"`
	Start      int64  `json:"start_ns"` // Unix time
	End        int64  `json:"end_ns"`
	TimerStart uint64 `json:"timer_start"` // the GPU's timer
	TimerStop  uint64 `json:"timer_stop"`
}

// Duration is by the GPU's timer, which drifts from End - Start by about 20 ppm.
func (c Channel) Duration() time.Duration { return time.Duration(c.TimerStop - c.TimerStart) }

// A TaskType says what a Task does.
type TaskType string

// The types of task.
const (
	TaskCollective TaskType = "collective"
	TaskSend       TaskType = "send"
	TaskReceive    TaskType = "receive"
)

// A Task is a collective, a send or a receive, as an NCCL kernel found it in its arguments.
type Task struct {
	Type     TaskType  `json:"type"`
	Send     uint64    `json:"send"` // the buffers
	Receive  uint64    `json:"receive"`
	Peer     int       `json:"peer"`  // or the root
	Count    uint64    `json:"count"` // elements if it reduces, and otherwise bytes
	Channels []Channel `json:"channels"`
}

// Profiled reports whether the kernel wrote the task's times into NCCL's rings.
func (t Task) Profiled() bool { return t.Channels[0].Counter != 0 }

// A CallRun is one run of a collective, a send or a receive of the job's. An eager call has one,
// unless NCCL launches nothing for it. A captured call has one for each replay.
type CallRun struct {
	Call   Call
	Replay *Call      // the graph launch, for a captured call
	Kernel DeviceWork // that ran the first task
	Tasks  []Task     // one, but AlltoAll, Gather and Scatter become several sends and receives
}

// Channels returns those of all the tasks.
func (r CallRun) Channels() []Channel {
	var channels []Channel
	for _, task := range r.Tasks {
		channels = append(channels, task.Channels...)
	}
	return channels
}

// Longest returns the channel that took the longest.
func (r CallRun) Longest() Channel {
	return slices.MaxFunc(r.Channels(), func(a, b Channel) int { return cmp.Compare(a.Duration(), b.Duration()) })
}

// A taskKey tells apart the calls that NCCL may reorder: the jobs give those of a group different sizes.
type taskKey struct {
	comm  string
	typ   TaskType
	peer  int
	count uint64
}

func keyOf(comm string, task Task) taskKey {
	if task.Type == TaskCollective {
		task.Peer = 0
	}
	return taskKey{comm, task.Type, task.Peer, task.Count}
}

// tasksOf returns the tasks that NCCL makes of a call.
func tasksOf(call Call) (keys []taskKey) {
	transfer := func(typ TaskType, peer int) { keys = append(keys, taskKey{call.Comm, typ, peer, call.Bytes}) }
	withEach := func(typ TaskType, wanted bool) {
		for peer := 0; wanted && peer < call.NRanks; peer++ {
			transfer(typ, peer)
		}
	}
	switch call.Name {
	case "Send":
		transfer(TaskSend, *call.Peer)
	case "Recv":
		transfer(TaskReceive, *call.Peer)
	case "AlltoAll":
		withEach(TaskSend, true)
		withEach(TaskReceive, true)
	case "Gather":
		transfer(TaskSend, *call.Root)
		withEach(TaskReceive, call.Rank == *call.Root)
	case "Scatter":
		withEach(TaskSend, call.Rank == *call.Root)
		transfer(TaskReceive, *call.Root)
	case "AllGather", "Broadcast":
		return []taskKey{{call.Comm, TaskCollective, 0, call.Bytes}}
	default:
		return []taskKey{{call.Comm, TaskCollective, 0, call.Count}}
	}
	return keys
}

// awaited holds runs in the order of their calls, under each task that they still lack.
type awaited map[taskKey][]*CallRun

func (a awaited) add(call Call, replay *Call) {
	run := &CallRun{Call: call, Replay: replay}
	for _, key := range tasksOf(call) {
		a[key] = append(a[key], run)
	}
}

// awaitedRuns returns the runs that the calls ask for, the eager ones apart from the replayed.
func awaitedRuns(calls []Call) (eager, replayed awaited) {
	eager, replayed = awaited{}, awaited{}
	capturing, graphs := map[int][]Call{}, map[uint64][]Call{} // by thread, and by executable
	for _, call := range calls {
		switch {
		case call.Kind == KindCollective && call.Captured:
			capturing[call.TID] = append(capturing[call.TID], call)
		case call.Kind == KindCollective:
			eager.add(call, nil)
		case call.Kind == KindGraphInstantiate:
			graphs[call.GraphExec], capturing[call.TID] = capturing[call.TID], nil
		case call.Kind == KindGraphLaunch:
			for _, captured := range graphs[call.GraphExec] {
				replayed.add(captured, &call)
			}
		}
	}
	return eager, replayed
}

// joinRuns gives each task to the earliest call that still lacks one like it.
func joinRuns(truth Truth) []CallRun {
	kernels := filter(truth.Device, func(work DeviceWork) bool { return len(work.Tasks) > 0 })
	slices.SortStableFunc(kernels, func(a, b DeviceWork) int { return cmp.Compare(a.Submit, b.Submit) })
	eager, replayed := awaitedRuns(truth.Calls)
	var begun []*CallRun
	for _, kernel := range kernels {
		waiting := eager
		if kernel.Replayed {
			waiting = replayed
		}
		for _, task := range kernel.Tasks {
			key := keyOf(kernel.Comm, task)
			if len(waiting[key]) == 0 { // a framework logs no calls
				continue
			}
			run := waiting[key][0]
			waiting[key] = waiting[key][1:]
			if run.Tasks == nil {
				run.Kernel, begun = kernel, append(begun, run)
			}
			run.Tasks = append(run.Tasks, task)
		}
	}
	var runs []CallRun
	for _, run := range begun {
		runs = append(runs, *run)
	}
	return runs
}
