// What goes through the ring. Package internal/record reads it, and names the kinds and fields.
#pragma once

#include "kernel.h"

// Every record is an envelope, field_count 64-bit fields, and a tail that fills its length.
struct envelope {
  __u32 length;
  __u16 kind;
  __u16 call;    // the probed function
  __u32 process; // a handle, which changes when the pid is reused or execs
  __u32 thread;
  __u64 time;    // CLOCK_BOOTTIME
  __u32 present; // bit i is set if field i could be read
  __u16 source;
  __u16 field_count;
};

enum { SOURCE_PROBES = 0 };

// The kinds that the programs know; rows give all others.
enum {
  KIND_LOST = 8,
  KIND_RAW_STACK = 15,
  KIND_LAUNCH = 32,
  KIND_PACKET = 128,
  KIND_SIGNAL = 129,
  KIND_HIP_LAUNCH = 160,
};

struct lost_record {
  struct envelope envelope;
  __u64 total; // since the attach, so that threads which report at once do no harm
};

enum { PACKET_SIZE = 64 };

struct packet_record {
  struct envelope envelope;
  __u64 queue, queue_id, profiling;
  __u64 rung;
  __u64 read_index, write_index, read_by;
  __u64 index;
  __u8 packet[PACKET_SIZE];
};

struct signal_record {
  struct envelope envelope;
  __u64 signal, value, start, end, copy_start, copy_end;
};
