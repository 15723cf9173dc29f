// libroctx64, or with ROCTX_SDK librocprofiler-sdk-roctx. Each nests and numbers its own ranges.
#include "roctx.h"

#include <sys/syscall.h>
#include <unistd.h>

static const struct roctx *next;
static __thread int depth;
static uint64_t last_id;
static uint64_t next_ids[64];

// Hands every later call on to another library, as a shim or a tool's hook would.
void roctx_forward_to(const struct roctx *library) { next = library; }

void roctxMarkA(const char *name) {
  if (next)
    next->mark(name);
}

int roctxRangePushA(const char *name) {
  if (next)
    next->push(name);
  return depth++;
}

int roctxRangePop(void) {
  if (next)
    next->pop();
  return depth == 0 ? -1 : --depth;
}

uint64_t roctxRangeStartA(const char *name) {
  uint64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
  if (next)
    next_ids[id % 64] = next->start(name);
  return id;
}

void roctxRangeStop(uint64_t id) {
  if (next)
    next->stop(next_ids[id % 64]);
}

#ifdef ROCTX_SDK
int roctxGetThreadId(uint64_t *id) {
  *id = syscall(SYS_gettid);
  return 0;
}
#endif
