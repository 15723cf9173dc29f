package testbed

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// settings are environment variables, as NAME=VALUE.
type settings []string

func (s *settings) set(name string, value any) { *s = append(*s, fmt.Sprintf("%s=%v", name, value)) }

func (s *settings) flag(name string, on bool) {
	if on {
		s.set(name, 1)
	}
}

// inheritedSettings is this process's environment, without what would change a job's behaviour.
func inheritedSettings() settings {
	prefixes := []string{"NCCL_", "CUDA_", "NVTX_", "SIM_", "JOB_", "RANK=", "LOCAL_RANK=", "WORLD_SIZE=",
		"SLURM_PROCID=", "OMPI_COMM_WORLD_RANK="}
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(setting, prefix) })
	})
}

// useNCCL makes a process load this library, and keeps it to what the simulator models.
func (s *settings) useNCCL(nccl NCCL) error {
	described, err := nccl.describe()
	if err != nil {
		return err
	}
	s.set("JOB_NCCL", nccl.Path)
	s.set("SIM_NCCL_LAYOUT", filepath.Join(described, layoutFile))
	s.set("SIM_NCCL_SYMBOLS", filepath.Join(described, symbolsFile))
	s.set("SIM_NCCL_CUDA_MAJOR", nccl.cudaMajor)
	s.set("NCCL_TOPO_FILE", Testdata("sim", "topology.xml"))
	s.set("NCCL_SOCKET_IFNAME", "=lo")
	s.set("NCCL_IB_DISABLE", 1)
	s.set("NCCL_NET_PLUGIN", "none")
	s.set("NCCL_RAS_ENABLE", 0) // it would listen on a fixed port
	// NCCL spins while it connects each channel, which takes seconds when ranks outnumber cores.
	s.set("NCCL_MAX_NCHANNELS", 4)
	s.set("NCCL_MAX_P2P_NCHANNELS", 2)
	s.set("NCCL_PAT_ENABLE", 0)
	s.set("NCCL_GRAPH_REGISTER", 0)
	s.set("NCCL_DEBUG", "WARN")
	return nil
}

// Environment returns the environment in which a program loads nccl on the simulator. The program
// must itself call redirect_static_runtime.
func Environment(nccl NCCL) ([]string, error) {
	simulator, err := Simulator()
	if err != nil {
		return nil, err
	}
	s := inheritedSettings()
	s.set("LD_LIBRARY_PATH", simulator)
	err = s.useNCCL(nccl)
	return s, err
}

// rankSettings tells a rank and the simulator under it what to do.
func (o Options) rankSettings(rank int, dir, simulator string) (settings, error) {
	var s settings
	s.useCUPTI(o.CUPTI, o.CUPTIVersion, simulator)
	s.usePlugin(o.Plugin, pluginLogPath(dir, rank))
	s.set("SIM_DIR", dir)
	s.set("SIM_TRUTH", truthPath(dir, rank))
	s.set("SIM_COLLECTIVE_US", o.CollectiveTime.Microseconds())
	s.set("JOB_WORKLOAD", o.Workload)
	s.set("JOB_DEVICE", rank)
	s.set("JOB_WARMUP", o.Warmup)
	s.set("JOB_STEPS", o.Steps)
	s.set("JOB_LATE_US", o.Late[rank].Microseconds())
	if step, stuck := o.Stuck[rank]; stuck {
		s.set("JOB_STUCK_STEP", step)
	}
	s.flag("JOB_GATED", !o.NoGate)
	s.flag("JOB_LOAD_AFTER_GATE", o.LoadAfterGate)
	s.flag("JOB_GRAPHS", o.Graphs)
	s.flag("JOB_SECCOMP", o.Seccomp)
	if o.Interpreter != "" {
		s.set("JOB_INTERPRETER", o.Interpreter)
		s.set("JOB_SCRIPT", o.Script)
	}
	if o.NamedNodes {
		s.set("JOB_HOSTNAME", NodeName(o.NodeOf(rank)))
	}
	if !o.NoRankEnv {
		s.set("RANK", rank)
		s.set("LOCAL_RANK", rank%cmp.Or(o.RanksPerNode, o.Ranks))
		s.set("WORLD_SIZE", o.Ranks)
	}
	if o.Workload != CUDA {
		if err := s.useNCCL(o.ncclOf(rank)); err != nil {
			return nil, err
		}
		s = append(s, o.communicatorSettings(rank, dir)...)
	}
	return append(s, o.Env...), nil
}

func (o Options) communicatorSettings(rank int, dir string) settings {
	version := o.ncclOf(rank).Version
	var peers []int
	for peer := range o.Ranks {
		if o.ncclOf(peer).Version == version {
			peers = append(peers, peer)
		}
	}
	var s settings
	s.set("JOB_COMM_RANK", slices.Index(peers, rank))
	s.set("JOB_COMM_SIZE", len(peers))
	if len(peers) < o.Ranks {
		s.set("JOB_LABEL_SUFFIX", "@"+version)
	}
	s.flag("JOB_NONBLOCKING", o.NonBlocking)
	s.flag("JOB_NO_EARLY_GRAPH", o.NoEarlyGraph)
	s.flag("JOB_BEHIND_GRAPHS", o.BehindGraphs)
	s.flag("JOB_REPLAYS_ONLY", o.ReplaysOnly)
	s.flag("JOB_NO_SELF_SENDS", o.NoSelfSends)
	if o.RanksPerNode > 0 {
		s.set("NCCL_HOSTID", NodeName(o.NodeOf(rank)))
	}
	if o.DebugLog {
		s.set("NCCL_DEBUG", "INFO")
		s.set("NCCL_DEBUG_SUBSYS", "INIT,COLL,TUNING")
		s.set("NCCL_DEBUG_FILE", debugLogPath(dir, rank))
	}
	return s
}
