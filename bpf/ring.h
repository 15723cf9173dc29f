// Sending records, and counting those that do not fit.
#pragma once

#include "process.h"
#include "row.h"

// The reader polls, because waking it would double the cost of a probe. The loader sets the size.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1 << 16);
} ring SEC(".maps");

enum {
  MAX_FIXED = sizeof(struct envelope) + MAX_VALUES * sizeof(__u64),
  SHORT_TEXT = 128,
  MIDDLE_TEXT = 1024,
  LONG_TEXT = 8192, // the names of templated kernels run to kilobytes
};

enum outcome { SENT, RING_FULL, TEXT_TOO_LONG };

// A loss is told before the process's next record, so that nothing is paired across it.
static __always_inline enum outcome report_loss(struct process *process, __u64 time) {
  __u64 total = process->lost;
  if (total == process->lost_reported)
    return SENT;
  struct lost_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
  if (!record)
    return RING_FULL;
  record->envelope = (struct envelope){
      .length = sizeof(*record),
      .kind = KIND_LOST,
      .process = process->handle,
      .time = time,
      .present = 1,
      .source = SOURCE_PROBES,
      .field_count = 1,
  };
  record->total = total;
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  process->lost_reported = total;
  return SENT;
}

static __always_inline void send_whole(struct envelope *record, const __u32 size,
                                       struct process *process) {
  if (report_loss(process, record->time) != SENT ||
      bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP))
    __sync_fetch_and_add(&process->lost, 1);
}

// A reservation's size must be a constant, so the record's length says how much of it is used.
static __always_inline enum outcome send_with_text(const struct scratch *scratch, __u64 fixed,
                                                   __u64 text, const int room) {
  struct envelope *record = bpf_ringbuf_reserve(&ring, MAX_FIXED + room, 0);
  if (!record)
    return RING_FULL;
  long size = bpf_probe_read_user_str((void *)record + fixed, room, (void *)text);
  if (size == room && room < LONG_TEXT) {
    bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return TEXT_TOO_LONG;
  }
  bpf_probe_read_kernel(record, fixed, &scratch->envelope);
  if (size > 0)
    record->length += size - 1;
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return SENT;
}

static __always_inline enum outcome send(struct scratch *scratch, const struct row *row) {
  __u64 fixed = sizeof(struct envelope) + row->field_count * sizeof(__u64);
  barrier_var(fixed);
  if (fixed > MAX_FIXED)
    return RING_FULL;
  scratch->envelope.length = fixed;
  __u64 text = row->flags & ROW_HAS_TEXT ? value_at(scratch, row->text) : 0;
  if (!text)
    return bpf_ringbuf_output(&ring, &scratch->envelope, fixed, BPF_RB_NO_WAKEUP) ? RING_FULL
                                                                                  : SENT;
  enum outcome outcome = send_with_text(scratch, fixed, text, SHORT_TEXT);
  if (outcome == TEXT_TOO_LONG)
    outcome = send_with_text(scratch, fixed, text, MIDDLE_TEXT);
  return outcome == TEXT_TOO_LONG ? send_with_text(scratch, fixed, text, LONG_TEXT) : outcome;
}
