// The program behind the probes on ROCr's functions that set or destroy a signal.
#pragma once

#include "hit.h"
#include "queue.h"

// amd_signal_t, and after it the times that ROCr has a copy engine write.
struct amd_signal {
  __s64 kind;
  __u64 value;
  __u64 unused1[2];
  __u64 start, end;
  __u64 queue;
  __u64 unused2;
  __u64 copy_start;
  __u64 unused3[3];
  __u64 copy_end;
};

enum { SIGNAL_USER = 1, SIGNAL_DOORBELL = -1, SIGNAL_LEGACY_DOORBELL = -2 };

SEC("uprobe")

int on_signal(struct pt_regs *context) {
  // Older kernels have no stack to spare for one of each.
  union {
    struct registers registers;
    struct amd_signal signal;
    struct amd_queue queue;
  } read;

  union {
    struct scan scan;
    struct signal_record state;
  } out = {};
  struct hit hit;
  if (!begin(context, &hit, &out.state.envelope))
    return 0;
  save_registers(&read.registers, context);
  __u64 signal = read.registers.slot[REGISTER_ARGS], value = read.registers.slot[REGISTER_ARGS + 1];
  // A page that is being moved cannot be read. The next doorbell then finds this one's packets, or
  // the decoder misses them by their indexes.
  if (bpf_probe_read_user(&read.signal, sizeof(read.signal), (void *)signal))
    return 0;

  if (read.signal.kind == SIGNAL_USER) {
    // This is the last moment at which the times of the work that it stood for can be read.
    describe(&out.state.envelope, &hit, KIND_SIGNAL, sizeof(out.state), sizeof(out.state));
    out.state.signal = signal;
    out.state.value = read.signal.value;
    out.state.start = read.signal.start;
    out.state.end = read.signal.end;
    out.state.copy_start = read.signal.copy_start;
    out.state.copy_end = read.signal.copy_end;
    send_whole(&out.state.envelope, sizeof(out.state), hit.process);
  } else if (read.signal.kind == SIGNAL_DOORBELL || read.signal.kind == SIGNAL_LEGACY_DOORBELL) {
    struct packet_record *record = &out.scan.record;
    describe(&record->envelope, &hit, KIND_PACKET, sizeof(*record),
             offsetof(struct packet_record, packet));
    record->queue = read.signal.queue;
    record->rung = value;
    if (!bpf_probe_read_user(&read.queue, sizeof(read.queue), (void *)record->queue) &&
        read.queue.doorbell == signal && value < read.queue.write_index)
      ring_doorbell(&out.scan, &read.queue, hit.process);
  }
  return 0;
}
