// Taking a thread's Python stack at the moment of a call. Package probes/internal/cpython finds the
// offsets, and proves them on the process before they come here.
#pragma once

#include "hit.h"
#include "ring.h"

enum { ABSENT = 0xffff };

struct python {
  __u32 handle; // of the process that the rest is true of
  __u32 thread_state;
  // In a PyThreadState, of which state_size bytes hold them all.
  __u16 state_size, thread_id, frame, cframe, chunk;
  // In a frame, likewise.
  __u16 frame_size, previous, code, instruction, owner;
  __u8 first_shim_owner;
  __u64 instruction_mask;
  // The thread that last launched a kernel from Python, which may be inside backward() by now.
  __u64 lender;
};

// By the process's slot.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, MAX_PROCESSES);
  __type(key, __u32);
  __type(value, struct python);
} pythons SEC(".maps");

enum {
  MAX_FRAMES = 128,
  MAX_STATE_SIZE = 512,
  MAX_FRAME_SIZE = 128,
  // From 3.11 on, most frames lie one after another in a chunk of at least this size.
  CHUNK_SIZE = 16384,
  BULK_SIZE = 8192,
  PAGE_SIZE = 4096,
};

struct stack_record {
  struct envelope envelope;
  __u64 own;       // the frames after these are the lender's
  __u64 truncated; // the last thread that was walked has more

  struct {
    __u64 code, instruction;
  } frames[MAX_FRAMES];
};

// The frames that start less than length bytes after start are in a walk's memory already.
struct fetched {
  __u64 start, length;
};

// A walk's memory holds part of the chunk, part of the C stack, and one struct read on its own.
enum {
  BULK = 0,
  PAGE = BULK + BULK_SIZE + MAX_FRAME_SIZE,
  SINGLE = PAGE + PAGE_SIZE + MAX_FRAME_SIZE,
};

struct walk {
  __u64 busy;
  __u64 state; // the thread's own PyThreadState
  __u64 thread_name[TASK_COMM_LEN / sizeof(__u64)];
  __u64 frame, chunk;
  __u64 count;
  struct fetched bulk, page;
  struct stack_record record;
  __u8 memory[SINGLE + MAX_STATE_SIZE + sizeof(__u64)];
};

// Two for each processor, since a probe can be preempted by another. The loader sets the number.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 2);
  __type(key, __u32);
  __type(value, struct walk);
} walks SEC(".maps");

// It counts claimants and swaps nothing, since before Linux 5.18 arm64 has no atomic but an add.
static __always_inline struct walk *claim_walk(__u32 *key) {
  *key = 2 * bpf_get_smp_processor_id();
  for (int i = 0; i < 2; i++, ++*key) {
    struct walk *walk = bpf_map_lookup_elem(&walks, key);
    if (!walk)
      break;
    __sync_fetch_and_add(&walk->busy, 1);
    if (*(volatile typeof(walk->busy) *)&walk->busy == 1)
      return walk;
    __sync_fetch_and_add(&walk->busy, -1);
  }
  return 0;
}

static __always_inline __u64 word_in(const struct walk *walk, __u64 at) {
  barrier_var(at);
  return at < SINGLE + MAX_STATE_SIZE ? *(const __u64 *)(walk->memory + at) : 0;
}

static __always_inline int read_single(struct walk *walk, __u64 address, __u64 size) {
  barrier_var(size);
  return size <= MAX_STATE_SIZE &&
         !bpf_probe_read_user(walk->memory + SINGLE, size, (void *)address);
}

// Points the walk at a thread's innermost frame. A pthread of 0 takes the state of any thread.
__noinline int begin_walk(struct walk *walk, const struct python *python, __u64 state,
                          __u64 pthread) {
  if (!walk || !python)
    return 0;
  walk->frame = walk->bulk.length = walk->page.length = 0;
  if (!state || !read_single(walk, state, python->state_size) ||
      (pthread && word_in(walk, SINGLE + python->thread_id) != pthread))
    return 0;
  walk->chunk = python->chunk == ABSENT ? 0 : word_in(walk, SINGLE + python->chunk);
  walk->frame = word_in(walk, SINGLE + python->frame);
  if (python->cframe != ABSENT && walk->frame)
    bpf_probe_read_user(&walk->frame, sizeof(walk->frame), (void *)walk->frame + python->cframe);
  return 0;
}

// Reads the frames that start from one address to another, and returns where the walk's own is, or
// -1.
static __always_inline long fetch(struct walk *walk, struct fetched *into, const long at,
                                  const __u64 room, __u64 first, __u64 last, __u64 frame_size) {
  __u64 size = last - first + frame_size;
  barrier_var(size);
  into->length = 0;
  if (size > room + MAX_FRAME_SIZE || bpf_probe_read_user(walk->memory + at, size, (void *)first))
    return -1;
  *into = (struct fetched){first, last - first + 1};
  return at + walk->frame - first;
}

// Returns where in the walk's memory its frame is, or -1. Reading the job's memory is the costly
// part. So a frame in the chunk comes with its callers, which lie below it, and a shim on the C
// stack with the others in its page, which lie above it.
static __always_inline long fetch_frame(struct walk *walk, const struct python *python) {
  __u64 frame = walk->frame, size = python->frame_size;
  if (frame - walk->bulk.start < walk->bulk.length)
    return BULK + frame - walk->bulk.start;
  if (frame - walk->page.start < walk->page.length)
    return PAGE + frame - walk->page.start;
  __u64 below = frame - walk->chunk, last_in_page = (frame | (PAGE_SIZE - 1)) + 1 - size;
  if (walk->chunk && below < CHUNK_SIZE)
    return fetch(walk, &walk->bulk, BULK, BULK_SIZE,
                 frame - (below < BULK_SIZE ? below : BULK_SIZE), frame, size);
  if (python->owner != ABSENT && frame < last_in_page)
    return fetch(walk, &walk->page, PAGE, PAGE_SIZE, frame, last_in_page, size);
  return read_single(walk, frame, size) ? SINGLE : -1;
}

// Takes one frame, and reports whether the walk goes on.
__noinline int take_frame(struct walk *walk, const struct python *python) {
  if (!walk || !python || !walk->frame)
    return 0;
  long at = fetch_frame(walk, python);
  if (at < 0)
    return 0;
  if (python->owner == ABSENT ||
      (__u8)word_in(walk, at + python->owner) < python->first_shim_owner) {
    __u64 count = walk->count;
    if (count >= MAX_FRAMES)
      return 0;
    walk->record.frames[count].code = word_in(walk, at + python->code);
    walk->record.frames[count].instruction =
        word_in(walk, at + python->instruction) & python->instruction_mask;
    walk->count = count + 1;
  }
  walk->frame = word_in(walk, at + python->previous);
  return 1;
}

static __always_inline void walk_thread(struct walk *walk, const struct python *python, __u64 state,
                                        __u64 pthread) {
  begin_walk(walk, python, state, pthread);
  // Each frame may have a shim.
  for (int i = 0; i < 2 * MAX_FRAMES + 2 && take_frame(walk, python); i++) {
  }
}

// Takes the thread's frames, and if it has none of the job's own, those of the lender.
__noinline int take_frames(struct walk *walk, struct python *python, int launches) {
  if (!walk || !python)
    return 0;
  __u64 pthread = thread_pointer(bpf_get_current_task_btf());
  bpf_probe_read_user(&walk->state, sizeof(walk->state), (void *)pthread + python->thread_state);
  walk->count = 0;
  walk_thread(walk, python, walk->state, pthread);
  walk->record.own = walk->count;

  // PyTorch runs a backward pass on threads of its own, which have no frames but those of hooks.
  // Older releases do not name them, but give each a PyThreadState.
  const __u64 autograd = 0x676f7475615f7470; // "pt_autog"
  bpf_get_current_comm(walk->thread_name, sizeof(walk->thread_name));
  int is_autograd = walk->thread_name[0] == autograd;
  if (walk->count && !is_autograd) {
    if (launches && python->lender != walk->state)
      python->lender = walk->state;
  } else if ((is_autograd || walk->state) && !walk->frame && python->lender != walk->state) {
    walk_thread(walk, python, python->lender, 0);
  }
  return 0;
}

// Sends the stack for the record that the scratch is about to hold, which has the same time. One
// that does not fit is no loss of a call.
static __always_inline void send_stack(struct scratch *scratch, const struct hit *hit) {
  // A key has to be on the stack, of which older kernels have none to spare.
  __u32 *key = (__u32 *)scratch->window;
  *key = hit->process->slot;
  struct python *python = bpf_map_lookup_elem(&pythons, key);
  if (!python || python->handle != scratch->envelope.process)
    return;
  struct walk *walk = claim_walk(key);
  if (!walk) {
    __sync_fetch_and_add(&hit->process->stacks_lost, 1);
    return;
  }
  take_frames(walk, python, hit->row->kind == KIND_LAUNCH || hit->row->kind == KIND_HIP_LAUNCH);
  __u64 size = offsetof(struct stack_record, frames) + walk->count * sizeof(walk->record.frames[0]);
  barrier_var(size);
  if (walk->count && size <= sizeof(walk->record)) {
    walk->record.truncated = walk->frame != 0;
    walk->record.envelope = scratch->envelope;
    describe(&walk->record.envelope, hit, KIND_RAW_STACK, size,
             offsetof(struct stack_record, frames));
    if (bpf_ringbuf_output(&ring, &walk->record, size, BPF_RB_NO_WAKEUP))
      __sync_fetch_and_add(&hit->process->stacks_lost, 1);
  }
  __sync_fetch_and_add(&walk->busy, -1);
}
