package agent

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

var membersInC = map[record.Kind]struct {
	name    string
	members map[record.Field]string
}{
	record.AgentState: {"gtrace_state", map[record.Field]string{
		record.StateCommunicators: "communicators", record.StateCUPTI: "cupti", record.StateDetail: "cupti_detail",
		record.StateDropped: "dropped", record.StateDrifted: "drifted",
	}},
	record.AgentTask: {"gtrace_task", map[record.Field]string{
		record.AgentTaskID: "id", record.AgentTaskPlan: "plan", record.AgentTaskPlanSlot: "plan_slot",
		record.AgentTaskCommHash: "comm_hash", record.AgentTaskSequence: "sequence", record.AgentTaskCount: "count",
		record.AgentTaskSend: "send", record.AgentTaskReceive: "receive", record.AgentTaskRank: "rank",
		record.AgentTaskRanks: "ranks", record.AgentTaskNodes: "nodes", record.AgentTaskPeer: "peer",
		record.AgentTaskChannels: "channels", record.AgentTaskIsTransfer: "is_transfer", record.AgentTaskNames: "names",
		record.AgentTaskIsUntimed: "is_untimed",
	}},
	record.AgentChannel: {"gtrace_channel", map[record.Field]string{
		record.ChannelNext: "next", record.ChannelTask: "task", record.ChannelID: "channel", record.ChannelStart: "start",
		record.ChannelStop: "stop", record.ChannelStartSeen: "start_seen", record.ChannelStopSeen: "stop_seen",
	}},
	record.AgentWork: {"gtrace_work", map[record.Field]string{
		record.WorkNext: "next", record.WorkStart: "start", record.WorkEnd: "end", record.WorkName: "name",
		record.WorkGraphNode: "graph_node", record.WorkBytes: "bytes", record.WorkBus: "bus", record.WorkType: "type",
		record.WorkCorrelation: "correlation", record.WorkStream: "stream", record.WorkCopyKind: "copy_kind",
		record.WorkGridX: "grid[0]", record.WorkGridY: "grid[1]", record.WorkGridZ: "grid[2]",
		record.WorkBlockX: "block[0]", record.WorkBlockY: "block[1]", record.WorkBlockZ: "block[2]",
	}},
}

var constantsInC = map[string]int{
	"GTRACE_CUPTI_OFF": record.CUPTIOff, "GTRACE_CUPTI_ON": record.CUPTIOn, "GTRACE_CUPTI_MISSING": record.CUPTIMissing,
	"GTRACE_CUPTI_VERSION": record.CUPTIVersion, "GTRACE_CUPTI_OTHER_CLIENT": record.CUPTIOtherClient,
	"GTRACE_CUPTI_FAILED": record.CUPTIFailed, "GTRACE_CUPTI_NO_DRIVER": record.CUPTINoDriver,
	"GTRACE_KERNEL": record.WorkIsKernel, "GTRACE_COPY": record.WorkIsCopy, "GTRACE_MEMSET": record.WorkIsMemset,
}

// The compiler is asked to confirm each place that a probe reads.
func TestTableAgreesWithTheCHeader(t *testing.T) {
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include \"probes.h\"\n")
	confirm := func(name, member string, v probe.Value) {
		fmt.Fprintf(&source, "static_assert(offsetof(struct %[1]s, %[2]s) == %[3]d && sizeof(((struct %[1]s *)0)->%[2]s) == %[4]d);\n",
			name, member, v.Hops[0].Offset, v.Hops[0].Size)
	}
	for _, call := range calls {
		fmt.Fprintf(&source, "static_assert(sizeof(&%s));\n", call.Symbol)
		if inC, ok := membersInC[call.Entry.Kind]; ok {
			if len(inC.members) != len(call.Entry.Fields) {
				t.Errorf("%s has %d fields, want %d", call.Symbol, len(call.Entry.Fields), len(inC.members))
			}
			for field, member := range inC.members {
				confirm(inC.name, member, call.Entry.Fields[field])
			}
		}
	}
	confirm("gtrace_state", "running", member(&state, &state.Running))
	confirm("gtrace_state", "awake", member(&state, &state.Awake))
	confirm("gtrace_state", "rounds", member(&state, &state.Rounds))
	fmt.Fprintf(&source, "static_assert(sizeof(%s) && sizeof(&%s));\n", stateVariable, Start)
	for name, value := range constantsInC {
		fmt.Fprintf(&source, "static_assert(%s == %d);\n", name, value)
	}
	if err := testbed.Need("g++", "g++"); err != nil {
		t.Fatal(err)
	}
	compiler := testbed.Compiler("-fsyntax-only", "-I", filepath.Join(testbed.Root(), "agent"), "-x", "c++", "-")
	compiler.Stdin = strings.NewReader(source.String())
	if err := testbed.Run(compiler); err != nil {
		t.Error(err)
	}
}
