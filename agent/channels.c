// The queue that takes channels' times from NCCL's proxy threads, which also drive the network and
// so should neither wait for a lock nor pay for a probe.
#include <errno.h>
#include <stdlib.h>

#include "agent.h"

enum { MAX_QUEUED = 16384 };

static _Atomic(struct gtrace_channel *) newest;
static atomic_int queued;
static atomic_bool accepting;
// These count since the last waking. NCCL does not always say how many channels a task has.
static _Atomic int64_t expected, started, ended;

void channels_accept(bool on) {
  if (on)
    expected = started = ended = 0;
  accepting = on;
}

void channels_expect(unsigned count) { expected += count ? count : 1; }

bool channels_outstanding(void) { return ended < expected || ended < started; }

void *channel_start(uint64_t task, unsigned channel, uint64_t gpu_time) {
  if (!accepting)
    return NULL;
  int saved = errno;
  struct gtrace_channel *c = malloc(sizeof *c);
  errno = saved;
  if (c) {
    *c = (struct gtrace_channel){
        .task = task, .channel = channel, .start = gpu_time, .start_seen = unix_time()};
    started++;
  }
  return c;
}

void channel_stop(void *handle, uint64_t gpu_time) {
  struct gtrace_channel *c = handle;
  c->stop = gpu_time;
  c->stop_seen = unix_time();
}

void channel_end(void *handle) {
  int saved = errno;
  struct gtrace_channel *c = handle;
  if (accepting && c->stop_seen) {
    struct gtrace_channel *before = newest;
    do
      c->next = before;
    while (!atomic_compare_exchange_weak(&newest, &before, c));
    if (++queued >= MAX_QUEUED)
      channels_send();
  } else {
    free(c);
  }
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
