package event

// The names of state events. A process's own comes before its others.
const (
	StateOfProcess = "process"
	StateOfComm    = "communicator"
	StateOfThread  = "thread"
	StateOfQueue   = "queue"
	StateOfDead    = "dead"
)

// A State is what a snapshot found at its last look. The event's Time and HostDuration are those of the
// watch. It is never changed.
type State struct {
	// Moved says that it changed during the watch.
	Moved bool
	// WorldSize is the size of the job, as the process's launcher gave it.
	WorldSize Optional[int]

	// Each of these is set for the event of its name.
	Comm   *CommState
	Thread *ThreadState
	Queue  *QueueState
	Dead   *DeadState
}

// Counted names the collectives that NCCL counts, in its order.
var Counted = [...]string{"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce"}

// Counts has a number for each of Counted. It is also the Seq of the next such collective.
type Counts [len(Counted)]uint64

// A CommState goes with the event's Comm.
type CommState struct {
	Issued Optional[Counts]
	// Total counts collectives of all types, where NCCL keeps no sequence numbers.
	Total Optional[uint64]
	// Members is the same on all ranks of a communicator that has no hash, or is 0.
	Members uint64
	// ProxyOps counts the operations that NCCL's network thread has not finished.
	ProxyOps Optional[uint64]
	// Phase is one of those below, or "" for a communicator that is in use.
	Phase string
	// Graphs says that graphs hold some of its collectives. NCCL does not count their replays.
	Graphs bool
	// Windows says that it has symmetric memory. NCCL counts no collective that runs on that.
	Windows bool
}

// The values of CommState.Phase.
const (
	Starting = "starting"
	Ending   = "ending"
	Aborted  = "aborted"
)

// A ThreadState goes with the event's TID, Thread and Stack.
type ThreadState struct {
	// State is the kernel's, such as "running" or "sleeping".
	State   string
	Syscall string
	// Inside is one of the values below, or "" if the thread's calls could not be read.
	Inside string
	// Function is the call that the job made into a GPU library, if that has a name.
	Function string
	// Helper marks a thread that a GPU library started for itself.
	Helper bool
	// Asleep says that the thread did not run at all during the watch.
	Asleep bool
}

// The values of ThreadState.Inside. The first two hold only if every look found the thread there.
const (
	InsideDriver = "driver"
	InsideNCCL   = "nccl"
	InsideJob    = "job"
)

// A QueueState is an AMD GPU's queue.
type QueueState struct {
	// ID is ROCr's number for the queue, and Next the index of the first packet that the GPU has not taken.
	ID, Next uint64
	Pending  uint64
	// Packets names the first of the pending ones.
	Packets []string
}

// A DeadState is a process that has ended. The event's Comm, if any, has its place as Rank.
type DeadState struct {
	// PID is the one that it had in the job's pid namespace.
	PID int
	// Exit is known for a zombie, as "exited with status 1" or "was killed by signal 9".
	Exit string
}

func (f fields) state(s *State) {
	f.flag(KeyMoved, s.Moved)
	f.optionalInt(KeyWorldSize, s.WorldSize)
	if c := s.Comm; c != nil {
		for i := 0; c.Issued.OK && i < len(Counted); i++ {
			f.Uint(KeyIssuedBroadcast+Key(i), c.Issued.Value[i])
		}
		f.optionalUint(KeyIssuedTotal, c.Total)
		f.optionalUint(KeyProxyOps, c.ProxyOps)
		f.text(KeyPhase, c.Phase)
		f.flag(KeyGraphs, c.Graphs)
		f.flag(KeyWindows, c.Windows)
	}
	if t := s.Thread; t != nil {
		f.text(KeyThreadState, t.State)
		f.text(KeySyscall, t.Syscall)
		f.text(KeyInside, t.Inside)
		f.text(KeyFunction, t.Function)
		f.flag(KeyHelper, t.Helper)
		f.flag(KeyAsleep, t.Asleep)
	}
	if q := s.Queue; q != nil {
		f.Uint(KeyPending, q.Pending)
		if len(q.Packets) > 0 {
			f.Strings(KeyPackets, q.Packets)
		}
	}
	if d := s.Dead; d != nil {
		f.Int(KeyDeadPID, int64(d.PID))
		f.text(KeyExit, d.Exit)
	}
}
