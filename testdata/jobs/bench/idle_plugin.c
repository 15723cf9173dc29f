// A profiler plugin for NCCL 2.28 and later that asks for the events that gtrace's agent does, and
// does nothing with them. What it adds to a call is NCCL's own work.
#include <stdint.h>

enum { GROUP = 1 << 0, COLLECTIVE = 1 << 1, TRANSFER = 1 << 2, KERNEL_CHANNEL = 1 << 6 };

static int init(void **context, uint64_t hash, int *mask) {
  *mask = GROUP | COLLECTIVE | TRANSFER | KERNEL_CHANNEL;
  return 0;
}

// NCCL reports no more of an event that has no handle.
static int start_event(void *context, void **handle, const uint64_t *type) {
  *handle = *type == GROUP ? 0 : handle;
  return 0;
}

static int ignore(void) { return 0; }

struct profiler {
  const char *name;
  void *init, *start_event, *stop_event, *record_state, *finalize;
};

#define IDLE {"idle", init, start_event, ignore, ignore, ignore}

struct profiler ncclProfiler_v5 = IDLE, ncclProfiler_v6 = IDLE, ncclProfiler_v7 = IDLE;
