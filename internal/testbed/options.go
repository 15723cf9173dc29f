package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// A Workload is what the ranks of a job do in each step.
type Workload string

// The workloads. docs/testing/README.md lists their calls.
const (
	Train    Workload = "train"    // a loop like PyTorch's DistributedDataParallel
	Coverage Workload = "coverage" // every NCCL operation that the version exports
	CUDA     Workload = "cuda"     // driver, runtime and NVTX calls, with no NCCL loaded
)

// UntilStopped is the value of Options.Steps that keeps a job running until Job.Stop.
const UntilStopped = -1

const maxRanks = 8 // the simulated machine's GPUs

// Options describe a job. The zero value is two ranks of Train on DefaultNCCL, with a gate.
type Options struct {
	Workload Workload
	Ranks    int // default 2, at most 8
	Warmup   int // steps before the gate; default 2
	Steps    int // steps after the gate; default 3

	NCCL NCCL // default DefaultNCCL
	// RankNCCL gives some ranks another library. Different versions cannot talk to each other, so
	// the ranks of each form communicators of their own, whose labels end in "@" and the version.
	RankNCCL map[int]NCCL

	// NoGate lets the job run freely, and exit by itself after its steps. Ready then means that the
	// warm-up is over.
	NoGate bool
	// LoadAfterGate loads no GPU library before Go, and so has no warm-up.
	LoadAfterGate bool

	Late  map[int]time.Duration // by rank: a delay at the start of every step
	Stuck map[int]int           // by rank: the step that it never begins, counting the warm-up

	// CollectiveTime is how long an NCCL kernel runs once all its ranks have arrived. The default is
	// 2 ms for Train and 0.3 ms otherwise.
	CollectiveTime time.Duration
	// RanksPerNode spreads the ranks over fake nodes, which talk through sockets on loopback.
	RanksPerNode int
	// NamedNodes gives each fake node the host name that NodeName returns. It needs root.
	NamedNodes bool

	// Interpreter runs Script for each rank, in place of the Workload. Its arguments are the job's
	// folder, "rank" and the rank.
	Interpreter, Script string
	// OutliveRanks keeps the launcher and the other ranks alive when a rank dies.
	OutliveRanks bool

	NonBlocking bool // non-blocking communicators
	NoRankEnv   bool // leave RANK, LOCAL_RANK and WORLD_SIZE unset
	Seccomp     bool // ranks are killed at system calls 335 to 423
	DebugLog    bool // keep NCCL's own log, for Job.DebugLog

	// Graphs makes Coverage also replay collectives captured before and after the gate, and adds a
	// memset and two copies to the graphs of CUDA.
	Graphs       bool
	NoEarlyGraph bool // Coverage captures only after the gate
	BehindGraphs bool // Coverage queues eager operations right behind its replays
	ReplaysOnly  bool // once it has a graph, Coverage makes no eager call on that communicator
	NoSelfSends  bool // Coverage leaves out what makes a rank send to itself, such as AlltoAll

	CUPTI        CUPTI  // default CUPTIOnPath
	CUPTIVersion int    // the API version that the stand-in claims; default that of its headers
	Plugin       Plugin // default NoPlugin; name any other in Env

	Prefix  []string      // a command to start the launcher through; it must pass on stdin and stdout
	Env     []string      // further NAME=VALUE settings for the ranks, which win over the test bed's
	Timeout time.Duration // for each wait; default one minute
}

func (o Options) withDefaults() (Options, error) {
	o.Workload = cmp.Or(o.Workload, Train)
	o.Ranks = cmp.Or(o.Ranks, 2)
	o.Warmup = cmp.Or(o.Warmup, 2)
	o.Steps = cmp.Or(o.Steps, 3)
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	if o.LoadAfterGate {
		o.Warmup = 0
	}
	if o.Workload == Train {
		o.CollectiveTime = cmp.Or(o.CollectiveTime, 2*time.Millisecond)
	}
	o.CollectiveTime = cmp.Or(o.CollectiveTime, 300*time.Microsecond)
	if o.Workload != CUDA && o.NCCL.Path == "" {
		var err error
		if o.NCCL, err = InstallNCCL(DefaultNCCL); err != nil {
			return o, err
		}
	}
	return o, o.check()
}

func (o Options) check() error {
	if o.Ranks < 1 || o.Ranks > maxRanks {
		return fmt.Errorf("a job has 1 to %d ranks, not %d", maxRanks, o.Ranks)
	}
	if o.RanksPerNode == 0 || o.Workload == CUDA {
		return nil
	}
	for rank := range o.Ranks {
		switch nccl := o.ncclOf(rank); {
		case !nccl.AtLeast(22):
			return errors.New("fake nodes need NCCL 2.22 or later")
		case o.Graphs && !nccl.AtLeast(26):
			return errors.New("graphs on fake nodes need NCCL 2.26 or later")
		}
	}
	return nil
}

func (o Options) ncclOf(rank int) NCCL {
	return cmp.Or(o.RankNCCL[rank], o.NCCL)
}
