// Reading the packets that a doorbell announces.
//
// A doorbell's value is not one packet. A batch is rung with its first index or its last, and
// threads that share a queue reserve their slots in one order and fill them in another. So each
// queue has a cursor, and a doorbell sends what has been written since. A packet may be sent twice,
// which the decoder sees by its index, as it does one that was never sent.
#pragma once

#include "ring.h"

// The part of amd_queue_t that matters. Its layout is fixed, since the GPU's firmware reads it.
struct amd_queue {
  __u64 type_and_features;
  __u64 base;
  __u64 doorbell;
  __u32 size; // in packets, a power of two
  __u64 id;
  __u8 unused1[16];
  __u64 write_index;
  __u8 unused2[64];
  __u64 read_index;
  __u8 unused3[44];
  __u32 properties;
};

enum { QUEUE_PROFILING = 8, PACKET_INVALID = 1 };

struct queue_key {
  __u64 process; // a handle
  __u64 address;
};

// Slots that a doorbell passed over, because another thread was still filling them.
struct hole {
  __u64 from, to;
};

enum { MAX_HOLES = 16 };

// Threads update a cursor without a lock. The loser of a race makes packets be sent again.
struct cursor {
  __u64 queue_id; // tells a queue from an earlier one at its address
  __u64 next;
  __u64 holes_made;
  struct hole holes[MAX_HOLES];
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 4096);
  __type(key, struct queue_key);
  __type(value, struct cursor);
} cursors SEC(".maps");

// Tells the poller when to look in cursors for new queues.
__u64 queues_seen;

// A scan goes through the slots from record.index up to end.
struct scan {
  struct packet_record record;
  __u64 base, size;
  __u64 end;
  struct hole hole;
};

// Reads the slot of the record's index, and reports whether it holds that packet.
static __always_inline int read_packet(struct scan *scan) {
  struct packet_record *record = &scan->record;
  __u64 index = record->index, slot = scan->base + (index & (scan->size - 1)) * PACKET_SIZE;
  int consumed = index < record->read_index;
  if (consumed && record->write_index - index > scan->size)
    return 0; // the slot has been given out again
  if (bpf_probe_read_user(record->packet, PACKET_SIZE, (void *)slot))
    return 0;
  // The GPU marks a packet invalid as it takes it, and leaves the rest.
  if (consumed || record->packet[0] != PACKET_INVALID || index == record->rung)
    return 1;
  __u64 read_index = 0;
  bpf_probe_read_user(&read_index, sizeof(read_index),
                      (void *)record->queue + offsetof(struct amd_queue, read_index));
  return index < read_index && !bpf_probe_read_user(record->packet, PACKET_SIZE, (void *)slot);
}

// Takes one slot, and reports whether the scan goes on. The loops are global functions, which the
// verifier checks once each: bpf_loop is too new for the kernels of clusters.
__noinline int scan_slot(struct scan *scan, struct process *process) {
  if (!scan || !process || scan->record.index >= scan->end)
    return 0;
  __u64 index = scan->record.index;
  if (read_packet(scan)) {
    send_whole(&scan->record.envelope, sizeof(scan->record), process);
  } else if (index > scan->record.rung) {
    return 0; // a later doorbell will announce it
  } else {
    if (!scan->hole.to)
      scan->hole.from = index;
    scan->hole.to = index + 1;
  }
  scan->record.index = index + 1;
  return 1;
}

// The square is the size of HIP's queues.
enum { SCAN_STEP = 128 };

__noinline int scan_some(struct scan *scan, struct process *process) {
  for (int i = 0; i < SCAN_STEP; i++)
    if (!scan_slot(scan, process))
      return 0;
  return 1;
}

static __always_inline void scan_range(struct scan *scan, struct process *process, __u64 from,
                                       __u64 to) {
  scan->record.index = from;
  scan->end = to;
  for (int i = 0; i < SCAN_STEP && scan_some(scan, process); i++) {
  }
}

// Returns the slots that a doorbell behind the cursor has filled: a hole, or else just its own.
__noinline int find_hole(struct cursor *cursor, __u64 rung, struct hole *found) {
  if (!cursor || !found)
    return 0;
  *found = (struct hole){rung, rung + 1};
  for (int i = 0; i < MAX_HOLES; i++) {
    struct hole hole = cursor->holes[i];
    if (hole.from <= rung && rung < hole.to) {
      *found = hole;
      break;
    }
  }
  return 0;
}

static const struct cursor no_cursor;

// A queue that is met for the first time is read from its oldest packet that is still to run.
static __always_inline struct cursor *find_cursor(const struct packet_record *record) {
  struct queue_key key = {record->envelope.process, record->queue};
  struct cursor *cursor = bpf_map_lookup_elem(&cursors, &key);
  if (!cursor) {
    bpf_map_update_elem(&cursors, &key, &no_cursor, BPF_NOEXIST);
    if (!(cursor = bpf_map_lookup_elem(&cursors, &key)))
      return 0;
  }
  if (cursor->queue_id != record->queue_id || !cursor->next) {
    cursor->next = record->read_index < record->rung ? record->read_index : record->rung;
    cursor->queue_id = record->queue_id;
    __sync_fetch_and_add(&queues_seen, 1);
  }
  return cursor;
}

// Before Linux 5.18 arm64 cannot fetch as it adds, so there two threads may take one number.
static __always_inline __u64 number_hole(struct cursor *cursor) {
#ifdef __TARGET_ARCH_arm64
  return cursor->holes_made++;
#else
  return __sync_fetch_and_add(&cursor->holes_made, 1);
#endif
}

// The scan's record has its envelope, its queue's address and the doorbell's value.
static __always_inline void ring_doorbell(struct scan *scan, const struct amd_queue *queue,
                                          struct process *process) {
  struct packet_record *record = &scan->record;
  record->queue_id = queue->id;
  record->profiling = queue->properties & QUEUE_PROFILING;
  record->read_index = queue->read_index;
  record->write_index = queue->write_index;
  record->read_by = bpf_ktime_get_boot_ns();
  scan->base = queue->base;
  scan->size = queue->size;

  struct cursor *cursor = find_cursor(record);
  if (!cursor)
    return;
  __u64 next = cursor->next, rung = record->rung;
  if (rung < next) {
    // Its own packet is sent even if it has been already, which tells whose it is.
    struct hole hole = {};
    find_hole(cursor, rung, &hole);
    scan_range(scan, process, hole.from, hole.to);
    if (record->index < next)
      return;
  }
  // A writer reserves its slots first, and then waits for them to be free.
  __u64 end = queue->write_index, limit = queue->read_index + queue->size;
  if (end > limit)
    end = limit;
  if (next + queue->size < end)
    next = end - queue->size;
  scan->hole = (struct hole){};
  scan_range(scan, process, next, end);
  if (scan->hole.to)
    cursor->holes[number_hole(cursor) % MAX_HOLES] = scan->hole;
  if (record->index > cursor->next)
    cursor->next = record->index;
}
