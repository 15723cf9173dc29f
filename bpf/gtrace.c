// The programs behind every uprobe.
#include "hit.h"
#include "process.h"
#include "python.h"
#include "ring.h"
#include "row.h"
#include "signal.h"

// The kernel lets only GPL-compatible programs read a process's memory.
char program_license[] SEC("license") = "Dual MIT/GPL";

struct call_key {
  __u64 ids;
  __u64 call;
};

// The registers of calls that have yet to return. A thread that dies in a call leaves its entry
// behind, hence LRU.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 32768);
  __type(key, struct call_key);
  __type(value, struct registers);
} open_calls SEC(".maps");

enum { MAX_LIST_NODES = 1024 };

// Puts the flags into the BTF, from which their Go constants are generated.
const enum row_flag *row_flag_type __attribute__((unused));

// This is a global function so that the verifier checks it once, and not once for each list node.
__noinline int record_row(struct scratch *scratch, const struct row *row, struct process *process) {
  if (!scratch || !row || !process)
    return 0;
  scratch->envelope.kind = row->kind;
  scratch->envelope.call = row->call;
  scratch->envelope.field_count = row->field_count;
  run_steps(scratch, row);
  if (report_loss(process, scratch->envelope.time) != SENT || send(scratch, row) != SENT)
    __sync_fetch_and_add(&process->lost, 1);
  return 0;
}

// Sends a record for each node of the list that the last record points to.
static __always_inline void record_list(struct scratch *scratch, const struct row *head,
                                        struct process *process) {
  __u32 index = head->list;
  const struct row *row = bpf_map_lookup_elem(&rows, &index);
  if (!row)
    return;
  __u64 node = value_at(scratch, head->link);
  for (int i = 0; i < MAX_LIST_NODES && node; i++) {
    scratch->registers.slot[REGISTER_ARGS] = node;
    record_row(scratch, row, process);
    node = value_at(scratch, row->link);
  }
}

SEC("uprobe")

int on_entry(struct pt_regs *context) {
  struct scratch scratch = {};
  struct hit hit;
  if (!begin(context, &hit, &scratch.envelope))
    return 0;
  save_registers(&scratch.registers, context);
  if (hit.row->flags & ROW_AWAITS_RETURN) {
    struct call_key key = {hit.ids, hit.row->call};
    scratch.registers.slot[REGISTER_ENTERED] = scratch.envelope.time;
    bpf_map_update_elem(&open_calls, &key, &scratch.registers, BPF_ANY);
  }
  if (hit.row->flags & ROW_UNLOADS)
    hit.process->unloaded_at = scratch.envelope.time;
  if (hit.row->flags & ROW_HAS_STACK)
    send_stack(&scratch, &hit);
  if (hit.row->flags & ROW_RECORDS)
    record_row(&scratch, hit.row, hit.process);
  if (hit.row->flags & ROW_HAS_LIST)
    record_list(&scratch, hit.row, hit.process);
  return 0;
}

SEC("uretprobe")

int on_return(struct pt_regs *context) {
  struct scratch scratch = {};
  struct hit hit;
  if (!begin(context, &hit, &scratch.envelope))
    return 0;
  struct call_key key = {hit.ids, hit.row->call};
  const struct registers *at_entry = bpf_map_lookup_elem(&open_calls, &key);
  if (!at_entry)
    return 0; // the call began before the trace
  scratch.registers = *at_entry;
  bpf_map_delete_elem(&open_calls, &key);
  __u64 result = result_register(context);
  scratch.registers.slot[REGISTER_RESULT] = result;
  if (!(hit.row->flags & ROW_ONLY_ON_SUCCESS) || (__u32)result == 0)
    record_row(&scratch, hit.row, hit.process);
  return 0;
}
