// A row says how to make a record from the registers and memory of a call. Every probe runs the
// same program, and its cookie selects the row.
#pragma once

#include "record.h"
#include "registers.h"

enum {
  MAX_VALUES = 19,
  MAX_STEPS = 24,
  WINDOW_SIZE = 112, // with the rest, as much as the 512 bytes of stack allow on older kernels
};

// A scratch holds a record while it is made. Steps address it by byte offset.
struct scratch {
  struct registers registers;
  struct envelope envelope;
  __u64 values[MAX_VALUES]; // the record's fields, then pointers that were followed to reach them
  __u8 window[WINDOW_SIZE]; // the job's memory, as last read
};

// A step sets values[to] = (the word at from & mask) + constant. Reading the job's memory is the
// costly part, so one read fills the window and the next steps pick from it.
struct step {
  __u64 mask;
  __u32 constant;
  __s32 displacement; // the window is read from (the word at base) + displacement
  __u16 base;
  __u16 guard; // and only if the word at guard is not 0
  __u16 from;
  __u8 read_size; // 0 keeps the window
  __u8 to;
};

enum row_flag {
  ROW_RECORDS = 1,         // a record is sent
  ROW_AWAITS_RETURN = 2,   // the registers are kept for the return probe
  ROW_ONLY_ON_SUCCESS = 4, // a poll that returns non-zero is not worth a record
  ROW_HAS_TEXT = 8,        // values[text] points to a string, which becomes the tail
  ROW_HAS_LIST = 16,       // values[link] points to a node, which the row list describes
  ROW_STEPPED = 32,        // the kernel single-steps the probed instruction
  ROW_UNLOADS = 64,        // the call frees GPU code
  ROW_HAS_STACK = 128,     // the thread's Python stack is sent first
  ROW_BEFORE_START = 256,  // it is recorded while the trace is being prepared too
  ROW_AFTER_END = 512,     // and this while it is being finished
};

struct row {
  __u16 kind;
  __u16 call;
  __u16 list;
  __u16 flags;
  __u8 field_count;
  __u8 step_count;
  __u8 text;
  __u8 link;
  __u8 group;
  struct step steps[MAX_STEPS];
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 4096);
  __type(key, __u32);
  __type(value, struct row);
} rows SEC(".maps");

static __always_inline __u64 word_at(const struct scratch *scratch, __u64 offset) {
  // The barrier keeps the check on the register that the verifier sees being used.
  barrier_var(offset);
  if (offset > sizeof(*scratch) - sizeof(__u64))
    return 0;
  return *(const __u64 *)((const __u8 *)scratch + offset);
}

static __always_inline __u64 value_at(const struct scratch *scratch, __u8 index) {
  return word_at(scratch, offsetof(struct scratch, values) + index * sizeof(__u64));
}

static __always_inline int fill_window(struct scratch *scratch, const struct step *step) {
  __u64 base = word_at(scratch, step->base);
  __u64 size = step->read_size;
  barrier_var(size);
  // A null pointer would cost the job a page fault.
  if (!base || !word_at(scratch, step->guard) || size > WINDOW_SIZE)
    return 0;
  return !bpf_probe_read_user(scratch->window, size, (void *)(base + step->displacement));
}

static __always_inline void run_steps(struct scratch *scratch, const struct row *row) {
  __u32 present = 0;
  int window_read = 0;
  for (int i = 0; i < MAX_STEPS && i < row->step_count; i++) {
    const struct step *step = &row->steps[i];
    if (step->read_size)
      window_read = fill_window(scratch, step);
    __u64 to = step->to;
    barrier_var(to);
    if (to >= MAX_VALUES)
      break;
    if (step->from >= offsetof(struct scratch, window) && !window_read) {
      scratch->values[to] = 0;
      present &= ~(1u << to); // the slot may have held the pointer to its value
      continue;
    }
    scratch->values[to] = (word_at(scratch, step->from) & step->mask) + step->constant;
    present |= 1u << to;
  }
  scratch->envelope.present = present & ((1u << row->field_count) - 1);
}
