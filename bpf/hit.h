// What every probe does first.
#pragma once

#include "process.h"
#include "row.h"

enum phase { PHASE_PREPARING, PHASE_RECORDING, PHASE_FINISHING };

// Recording begins once every probe is in, so that all ranks start and stop at one moment.
enum phase current_phase;

struct hit {
  __u64 ids;
  struct process *process;
  const struct row *row;
};

// Reports whether a hit is to be recorded, and if so counts it and starts its envelope.
static __always_inline int begin(struct pt_regs *context, struct hit *hit,
                                 struct envelope *envelope) {
  __u64 cookie = bpf_get_attach_cookie(context);
  __u32 handle = cookie >> 32, slot = (__u16)(cookie >> 16), row = (__u16)cookie;
  hit->ids = current_ids();
  hit->process = bpf_map_lookup_elem(&processes, &slot);
  hit->row = bpf_map_lookup_elem(&rows, &row);
  if (!hit->process || !hit->row)
    return 0;
  enum phase now = current_phase;
  if (now != PHASE_RECORDING &&
      !(hit->row->flags & (now == PHASE_PREPARING ? ROW_BEFORE_START : ROW_AFTER_END)))
    return 0;
  // The probes of a program that has ended take a while to close, and its slot may be another's.
  if (hit->process->handle != handle || hit->process->pid != hit->ids >> 32 ||
      hit->process->replaced)
    return 0;
  __u64 group = hit->row->group;
  barrier_var(group);
  if (now == PHASE_RECORDING && group < PROBE_GROUPS) {
    __u64 *hits = hit->process->hits[group];
    __sync_fetch_and_add(hit->row->flags & ROW_STEPPED ? &hits[1] : &hits[0], 1);
  }
  envelope->process = hit->process->handle;
  envelope->thread = hit->ids;
  envelope->time = bpf_ktime_get_boot_ns();
  envelope->source = SOURCE_PROBES;
  return 1;
}

// Completes the envelope of a record that no row describes, and whose fields are all known.
static __always_inline void describe(struct envelope *envelope, const struct hit *hit, __u16 kind,
                                     __u32 length, __u32 fields_end) {
  envelope->kind = kind;
  envelope->call = hit->row->call;
  envelope->length = length;
  envelope->field_count = (fields_end - sizeof(*envelope)) / sizeof(__u64);
  envelope->present = (1u << envelope->field_count) - 1;
}
