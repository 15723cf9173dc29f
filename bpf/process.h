// Which processes are traced, under the pids that gtrace's own namespace gives them.
#pragma once

#include "kernel.h"

// As record.GroupCount.
enum { PROBE_GROUPS = 10 };

struct process {
  __u32 pid;
  __u32 handle;
  __u32 slot;
  __u64 replaced;              // by exec: the handle's names and layouts no longer apply
  __u64 hits[PROBE_GROUPS][2]; // emulated, and stepped
  __u64 lost;
  __u64 lost_reported;
  __u64 stacks_lost;
  __u64 unloaded_at; // names that were read after this time may be wrong for records from before it
};

enum { MAX_PROCESSES = 8192 };

// A probe's cookie gives its process's slot, which spares every hit a hash look-up.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, MAX_PROCESSES);
  __type(key, __u32);
  __type(value, struct process);
} processes SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MAX_PROCESSES);
  __type(key, __u32);
  __type(value, __u32);
} slot_of_pid SEC(".maps");

// gtrace's pid namespace, as find_namespace saw it.
__u32 namespace_level;
__u64 namespace_address;

static __always_inline struct upid *number_at(struct pid *pid, __u32 level) {
  return (void *)pid + bpf_core_field_offset(pid->numbers) +
         level * bpf_core_type_size(struct upid);
}

// Returns the task's id in gtrace's namespace, or 0 if it has none there.
static __always_inline __u32 visible_id(struct task_struct *task) {
  struct pid *pid = BPF_CORE_READ(task, thread_pid);
  if (BPF_CORE_READ(pid, level) < namespace_level)
    return 0;
  struct upid *number = number_at(pid, namespace_level);
  if ((__u64)BPF_CORE_READ(number, ns) != namespace_address)
    return 0;
  return BPF_CORE_READ(number, nr);
}

// Returns the pid in the high half and the thread id in the low half.
static __always_inline __u64 current_ids(void) {
  if (namespace_level == 0)
    return bpf_get_current_pid_tgid();
  struct task_struct *task = (void *)bpf_get_current_task();
  return (__u64)visible_id(BPF_CORE_READ(task, group_leader)) << 32 | visible_id(task);
}

// gtrace runs this once, on a thread of its own.
SEC("raw_tp")

int find_namespace(void *context) {
  struct task_struct *task = (void *)bpf_get_current_task();
  struct pid *pid = BPF_CORE_READ(task, thread_pid);
  namespace_level = BPF_CORE_READ(pid, level);
  struct upid *number = number_at(pid, namespace_level);
  namespace_address = (__u64)BPF_CORE_READ(number, ns);
  return 0;
}

// Uprobes survive exec, and would fire in the new program before gtrace has looked at it.
SEC("raw_tp/sched_process_exec")

int on_exec(void *context) {
  __u32 pid = current_ids() >> 32;
  const __u32 *slot = bpf_map_lookup_elem(&slot_of_pid, &pid);
  struct process *process = slot ? bpf_map_lookup_elem(&processes, slot) : 0;
  if (process)
    process->replaced = 1;
  return 0;
}
