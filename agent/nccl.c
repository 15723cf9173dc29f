// The agent as NCCL's profiler plugin. No function here fails, since NCCL is not to notice it.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent.h"
#include "nccl_profiler.h"

enum {
  AWAKE_MASK = NCCL_GROUP | NCCL_COLLECTIVE | NCCL_TRANSFER | NCCL_KERNEL_CHANNEL,
  CAPTURES_MASK = NCCL_COLLECTIVE_CALL | NCCL_TRANSFER_CALL,
  MAX_WORD = 31,
  MAX_NAME = 127,
};

struct communicator {
  struct communicator *next;
  int *mask; // shared by the communicators of one copy of NCCL
  int asleep_mask;
  // Up to NCCL 2.30, the replays of a graph that was captured without timers advance the GPU's
  // count of work and not the host's. The host would then read the times of other work, or wait for
  // ever for its own and hang in ncclCommDestroy. So that copy of NCCL is left asleep.
  bool has_untimed_graph;
  uint64_t hash;
  int nodes, ranks, rank;
  // NCCL starts one plan of a communicator at a time: first its group, and then its tasks.
  uint64_t plan, plan_slot;
  char name[MAX_NAME + 1];
};

// The lock guards the list, and so the masks: NCCL may be unloaded once it has no communicator.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct communicator *communicators;
static atomic_bool reporting;
static _Atomic uint64_t last_plan, last_task;

static void update_mask(const struct communicator *of) {
  bool in_use = false, timed = reporting;
  for (struct communicator *c = communicators; c; c = c->next) {
    in_use |= c->mask == of->mask;
    timed &= c->mask != of->mask || !c->has_untimed_graph;
  }
  __atomic_store_n(of->mask, !in_use ? 0 : timed ? AWAKE_MASK : of->asleep_mask, __ATOMIC_RELAXED);
}

void nccl_report_tasks(bool on) {
  pthread_mutex_lock(&lock);
  reporting = on;
  for (struct communicator *c = communicators; c; c = c->next)
    update_mask(c);
  pthread_mutex_unlock(&lock);
}

static void note_capture(struct communicator *c) {
  pthread_mutex_lock(&lock);
  if (!(__atomic_load_n(c->mask, __ATOMIC_RELAXED) & NCCL_KERNEL_CHANNEL))
    c->has_untimed_graph = true;
  pthread_mutex_unlock(&lock);
}

void nccl_forget(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  communicators = NULL;
  reporting = false;
}

static char *append(char *to, const char *text, int limit, char ending) {
  for (int i = 0; text && i < limit && text[i]; i++)
    *to++ = text[i];
  *to++ = ending;
  return to;
}

static int init(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks,
                int rank, int asleep_mask) {
  int saved = errno;
  struct communicator *c = *context = malloc(sizeof *c);
  if (c) {
    *c = (struct communicator){.mask = mask,
                               .asleep_mask = asleep_mask,
                               .hash = hash,
                               .nodes = nodes,
                               .ranks = ranks,
                               .rank = rank};
    append(c->name, name, MAX_NAME, '\0');
    pthread_mutex_lock(&lock);
    c->next = communicators;
    communicators = c;
    update_mask(c);
    ADD_STATE(communicators, 1);
    pthread_mutex_unlock(&lock);
    start_from_nccl();
  }
  errno = saved;
  return NCCL_SUCCESS;
}

// Version 4 has no event that shows a capture.
static int init_v4(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks,
                   int rank, void *logger) {
  return init(context, hash, mask, name, nodes, ranks, rank, 0);
}

static int init_v5(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks,
                   int rank, void *logger) {
  return init(context, hash, mask, name, nodes, ranks, rank, CAPTURES_MASK);
}

// By its host code, NCCL 2.32 counts only the work that is timed.
static int init_v7(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks,
                   int rank, void *logger) {
  return init(context, hash, mask, name, nodes, ranks, rank, 0);
}

static void unlist(struct communicator *gone) {
  struct communicator **link = &communicators;
  while (*link && *link != gone)
    link = &(*link)->next;
  if (*link) { // not in the child of a fork
    *link = gone->next;
    ADD_STATE(communicators, -1);
  }
  update_mask(gone);
}

static int finalize(void *context) {
  int saved = errno;
  if (context) {
    pthread_mutex_lock(&lock);
    unlist(context);
    pthread_mutex_unlock(&lock);
    free(context);
  }
  channels_send();
  errno = saved;
  return NCCL_SUCCESS;
}

static uint64_t send_task(const struct communicator *c, const struct nccl_event *event,
                          bool is_transfer) {
  char names[4 * (MAX_WORD + 1) + MAX_NAME + 1];
  struct gtrace_task task = {
      .id = ++last_task,
      .plan = c->plan,
      .plan_slot = c->plan_slot,
      .comm_hash = c->hash,
      .rank = c->rank,
      .ranks = c->ranks,
      .nodes = c->nodes,
      .is_transfer = is_transfer,
      .names = names,
  };
  const char *words[4] = {0};
  if (is_transfer) {
    task.count = event->transfer.count;
    task.send = task.receive = (uintptr_t)event->transfer.buffer;
    task.peer = event->transfer.peer;
    task.channels = event->transfer.channels;
    words[0] = event->transfer.function;
    words[1] = event->transfer.type;
  } else {
    task.sequence = event->collective.sequence;
    task.count = event->collective.count;
    task.send = (uintptr_t)event->collective.send;
    task.receive = (uintptr_t)event->collective.receive;
    task.peer = event->collective.root;
    task.channels = event->collective.channels;
    words[0] = event->collective.function;
    words[1] = event->collective.type;
    words[2] = event->collective.algorithm;
    words[3] = event->collective.protocol;
  }
  char *end = names;
  for (size_t i = 0; i < COUNT(words); i++)
    end = append(end, words[i], MAX_WORD, '\t');
  append(end, c->name, MAX_NAME, '\0');
  channels_expect(task.channels);
  gtrace_task(&task);
  return task.id;
}

// A handle is NULL, a channel's address, or a number with this bit, which no address has.
static const uintptr_t NUMBER = (uintptr_t)1 << 63;

static bool is_channel(void *handle) { return handle && !((uintptr_t)handle & NUMBER); }

// A group gets no handle: with one, NCCL counts a graph's replays in its sequence numbers, and a
// rank that captured the graph while traced would be out of step with the others for good.
static void *start(struct communicator *c, void **slot, const struct nccl_event *event,
                   uint64_t type) {
  if (type == NCCL_KERNEL_CHANNEL) {
    uint64_t task = (uintptr_t)event->parent & ~NUMBER;
    return task ? channel_start(task, event->channel.id, event->channel.gpu_time) : NULL;
  }
  if (c && ((type == NCCL_COLLECTIVE_CALL && event->collective_call.captured) ||
            (type == NCCL_TRANSFER_CALL && event->transfer_call.captured)))
    note_capture(c);
  // A graph that was captured awake goes on sending events for as long as it is replayed.
  if (!c || !reporting)
    return NULL;
  if (type == NCCL_GROUP) {
    c->plan = ++last_plan;
    c->plan_slot = (uintptr_t)slot;
  } else if (c->plan && (type == NCCL_COLLECTIVE || type == NCCL_TRANSFER)) {
    return (void *)(send_task(c, event, type == NCCL_TRANSFER) | NUMBER);
  }
  return NULL;
}

static int start_event(void *context, void **handle, const struct nccl_event *event) {
  *handle = start(context, handle, event, event->type);
  return NCCL_SUCCESS;
}

// NCCL 2.27 shows no task of a group that has no handle. The group gets one even when the agent is
// asleep, so that the ranks that captured a graph awake all count every replay.
static int start_event_v4(void *context, void **handle, const struct nccl_event *event) {
  void *started = start(context, handle, event, event->type_v4);
  *handle = event->type_v4 == NCCL_GROUP ? (void *)NUMBER : started;
  return NCCL_SUCCESS;
}

static int record_state(void *handle, int state, const uint64_t *gpu_time) {
  if (is_channel(handle) && state == NCCL_KERNEL_CHANNEL_STOP && gpu_time)
    channel_stop(handle, *gpu_time);
  return NCCL_SUCCESS;
}

static int stop_event(void *handle) {
  if (is_channel(handle))
    channel_end(handle);
  return NCCL_SUCCESS;
}

#define PROFILER(...)                                                                              \
  {.name = "gtrace",                                                                               \
   .stop_event = stop_event,                                                                       \
   .record_state = record_state,                                                                   \
   .finalize = finalize,                                                                           \
   __VA_ARGS__}

struct nccl_profiler ncclProfiler_v4 = PROFILER(.init_v4 = init_v4, .start_event = start_event_v4);
struct nccl_profiler ncclProfiler_v5 = PROFILER(.init = init_v5, .start_event = start_event);
struct nccl_profiler ncclProfiler_v6 = PROFILER(.init = init_v5, .start_event = start_event);
struct nccl_profiler ncclProfiler_v7 = PROFILER(.init = init_v7, .start_event = start_event);
