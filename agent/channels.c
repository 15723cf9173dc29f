// The queue that takes channels' times from NCCL's proxy threads, which also drive the network and
// so should neither wait for a lock nor pay for a probe.
#include <errno.h>
#include <stdlib.h>

#include "agent.h"

enum { MAX_RUNNING = 2048, MAX_QUEUED = 16384 };

// A handle is a ticket that is never given twice, and not an address. When a kernel starts and ends
// between two of its reads, NCCL skips the start and stops the handle of some earlier work again.
static struct running {
  _Atomic uintptr_t ticket;
  struct gtrace_channel times;
} running[MAX_RUNNING];

static _Atomic uintptr_t last_ticket;

static _Atomic(struct gtrace_channel *) newest;
static atomic_int queued;
static atomic_bool accepting;
// These count since the last waking. NCCL does not always say how many channels a task has.
static _Atomic int64_t expected, started, ended;

void channels_accept(bool on) {
  if (on) {
    expected = started = ended = 0;
    // NCCL may then start that work after all, and never stop it.
    for (size_t i = 0; i < MAX_RUNNING; i++)
      running[i].ticket = 0;
  }
  accepting = on;
}

void channels_expect(unsigned count) { expected += count ? count : 1; }

bool channels_outstanding(void) { return ended < expected || ended < started; }

void *channel_start(uint64_t task, unsigned channel, uint64_t gpu_time) {
  for (int tries = 0; accepting && tries < MAX_RUNNING; tries++) {
    uintptr_t ticket = ++last_ticket, vacant = 0;
    struct running *r = &running[ticket % MAX_RUNNING];
    if (atomic_compare_exchange_strong(&r->ticket, &vacant, ticket)) {
      r->times = (struct gtrace_channel){
          .task = task, .channel = channel, .start = gpu_time, .start_seen = unix_time()};
      started++;
      return (void *)ticket;
    }
  }
  return NULL;
}

static struct running *find(void *handle) {
  struct running *r = &running[(uintptr_t)handle % MAX_RUNNING];
  return r->ticket == (uintptr_t)handle ? r : NULL;
}

void channel_stop(void *handle, uint64_t gpu_time) {
  struct running *r = find(handle);
  if (r) {
    r->times.stop = gpu_time;
    r->times.stop_seen = unix_time();
  }
}

static void enqueue(const struct gtrace_channel *times) {
  struct gtrace_channel *c = malloc(sizeof *c), *before = newest;
  if (!c)
    return;
  *c = *times;
  do
    c->next = before;
  while (!atomic_compare_exchange_weak(&newest, &before, c));
  if (++queued >= MAX_QUEUED)
    channels_send();
}

void channel_end(void *handle) {
  struct running *r = find(handle);
  if (!r)
    return;
  int saved = errno;
  if (accepting && r->times.stop_seen)
    enqueue(&r->times);
  r->ticket = 0;
  ended++;
  errno = saved;
}

static struct gtrace_channel *next(const struct gtrace_channel *c) {
  return (struct gtrace_channel *)c->next;
}

static struct gtrace_channel *take_oldest_first(void) {
  struct gtrace_channel *oldest = NULL;
  int count = 0;
  for (struct gtrace_channel *c = atomic_exchange(&newest, NULL), *older; c; c = older, count++) {
    older = next(c);
    c->next = oldest;
    oldest = c;
  }
  queued -= count;
  return oldest;
}

void channels_send(void) {
  for (struct gtrace_channel *first = take_oldest_first(), *rest; first; first = rest) {
    struct gtrace_channel *last = first;
    for (int count = 1; count < GTRACE_MAX_LIST && last->next; count++)
      last = next(last);
    rest = next(last);
    last->next = NULL;
    gtrace_channels(first);
    for (struct gtrace_channel *c = first, *after; c; c = after) {
      after = next(c);
      free(c);
    }
  }
}

void channels_forget(void) {
  accepting = false;
  newest = NULL;
  queued = 0;
}
