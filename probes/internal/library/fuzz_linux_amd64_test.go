package library

import (
	"debug/elf"
	"fmt"
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/agentlib"
	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/nccl"
)

// madeUpNCCL has accessors, and debug information with each form of member that is read.
const madeUpNCCL = `# 1 "enqueue.c"
typedef struct { const char *commName; } config;
struct ncclTaskColl { struct ncclTaskColl *next; int func; long count; int nChannels:8, algorithm:8; } task;
struct ncclKernelPlan { void *comm, *kernelFn; struct { void *head; } collTaskQueue; } plan;
struct ncclPeerInfo { long hostHash, pidHash; void *comm; } peer;
struct ncclComm { long startMagic; char channels[5000]; long commHash; int rank, nRanks; config config;
  volatile long seqNumber[5]; void *profiler; long endMagic; } **ncclComms;
int nNcclComms;
int ncclGetVersion(int *v) { *v = 22707; return 0; }
int ncclCommUserRank(struct ncclComm *c, int *to) { *to = c->rank; return 0; }
int ncclCommCount(struct ncclComm *c, int *to) { *to = c->nRanks; return 0; }
long ncclAllReduce(struct ncclComm *c) { return c->commHash; }
int ncclGroupStart(void) { return nNcclComms; }
`

func FuzzELF(f *testing.F) {
	file := fuzzing.NewFile(f)
	for _, flags := range [][]string{{"-gdwarf-5"}, {"-gdwarf-4"}, {"-gdwarf-5", "-gdwarf64"}, {"-g", "-gz"}} {
		seed := fuzzing.Library(f, madeUpNCCL, append(flags, "-fpreprocessed")...)
		if layout, _ := nccl.ReadStateLayout(must(elffile.New(file.With(f, seed)))); layout.Rank.Offset != 5016 || layout.Size == 0 {
			f.Fatalf("with %s the layout is %+v", flags, layout)
		}
		f.Add(seed)
	}
	f.Add(agentlib.Image())
	for _, table := range Tables {
		if table.Inspect == nil {
			continue
		}
		names := slices.Clone(table.AlsoNeeds)
		for _, call := range table.Calls[:min(len(table.Calls), 4)] {
			names = append(names, call.Symbol)
		}
		slices.Sort(names)
		source := "static int (*volatile table[4])(long *);"
		for _, name := range slices.Compact(names) {
			source += fmt.Sprintf("int %s(long *a) { return table[1](a); }", name)
		}
		f.Add(fuzzing.Library(f, source, "-O2", "-s"))
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		fuzzing.LimitMemory(t, 512)
		osFile := file.With(t, contents)
		libraries, _ := Recognise(osFile)
		for _, l := range libraries {
			for _, p := range l.Probes {
				if p.Offset() >= uint64(len(contents)) {
					t.Errorf("%s is probed at %#x, outside the file", p.Symbol, p.Offset())
				}
			}
		}
		parsed, err := elffile.New(osFile)
		if err != nil {
			return
		}
		nccl.ReadStateLayout(parsed)
		parsed.SOName()
		if index, err := parsed.Index(elf.STT_FUNC); err == nil {
			for address := 0; address < len(contents); address += 64 {
				index.Lookup(uint64(address))
			}
		}
	})
}
