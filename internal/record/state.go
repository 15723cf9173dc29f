package record

// The kinds of a snapshot. Each has the struct of its name as its JSON tail, and the time at which the
// watch ended.
const (
	// StateOfProcess comes before the process's other states.
	StateOfProcess Kind = 384
	StateOfComm    Kind = 385
	StateOfThread  Kind = 386
	StateOfQueue   Kind = 387
	StateOfDead    Kind = 388
)

// ProcessState says for how long a process was watched.
type ProcessState struct {
	// Since is the time of the first look.
	Since int64 `json:"since"`
}

// CommState is a communicator at the last look. A nil member could not be read.
type CommState struct {
	Handle uint64  `json:"handle"`
	Hash   *uint64 `json:"hash,omitempty"`
	// Members is a digest of the table of ranks, which is the same on all of them.
	Members uint64  `json:"members,omitempty"`
	Name    string  `json:"name,omitempty"`
	Rank    int     `json:"rank"`
	Ranks   int     `json:"ranks"`
	Nodes   *int    `json:"nodes,omitempty"`
	Device  *int    `json:"device,omitempty"`
	Bus     *uint64 `json:"bus,omitempty"`
	// Sequence counts the collectives issued, by NCCLFunction. Total stands in where NCCL keeps none.
	Sequence *[SequencedFunctions]uint64 `json:"sequence,omitempty"`
	Total    *uint64                     `json:"total,omitempty"`
	// ProxyOps counts the operations that NCCL's network thread has not finished.
	ProxyOps *uint64 `json:"proxy_ops,omitempty"`
	// Error is an ncclResult_t.
	Error   int    `json:"error,omitempty"`
	Phase   string `json:"phase,omitempty"`
	Graphs  bool   `json:"graphs,omitempty"`
	Windows bool   `json:"windows,omitempty"`
	Moved   bool   `json:"moved,omitempty"`
}

// ThreadState is a thread at the last look.
type ThreadState struct {
	TID     int    `json:"tid"`
	Name    string `json:"name,omitempty"`
	State   string `json:"state,omitempty"`
	Syscall string `json:"syscall,omitempty"`
	// Inside, Function, Helper and Asleep are those of an event.ThreadState.
	Inside   string   `json:"inside,omitempty"`
	Function string   `json:"function,omitempty"`
	Helper   bool     `json:"helper,omitempty"`
	Asleep   bool     `json:"asleep,omitempty"`
	Moved    bool     `json:"moved,omitempty"`
	Stack    []string `json:"stack,omitempty"`
}

// QueueState is an AMD GPU's queue at the last look.
type QueueState struct {
	ID      uint64 `json:"id"`
	GPU     *PCI   `json:"gpu,omitempty"`
	Read    uint64 `json:"read"`
	Written uint64 `json:"written"`
	Moved   bool   `json:"moved,omitempty"`
	// Packets names the first of those from Read on, by a kernel's symbol or else by their type.
	Packets []string `json:"packets,omitempty"`
}

// DeadState is a process that has ended, and that the record's process ran beside.
type DeadState struct {
	// PID is the one that it had in the job's pid namespace.
	PID int `json:"pid"`
	// Comm is the handle of a communicator in which it had the place Rank, or 0.
	Comm uint64 `json:"comm,omitempty"`
	Rank int    `json:"rank,omitempty"`
	// Status is as wait gives it, for a zombie.
	Status *int `json:"status,omitempty"`
}
