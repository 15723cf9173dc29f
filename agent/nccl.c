// The agent as NCCL's profiler plugin. No function here fails, since NCCL is not to notice it.
#include <errno.h>
#include <stdlib.h>

#include "timers.h"

enum { MAX_WORD = 31, MAX_NAME = 127 };

struct communicator {
  struct watch watch;
  uint64_t hash;
  int nodes, ranks;
  // NCCL starts one plan of a communicator at a time: first its group, and then its tasks. The plan
  // is 0 if it is not reported.
  uint64_t plan, plan_slot;
  bool is_timed;
  char name[MAX_NAME + 1];
};

static atomic_bool reporting;
static _Atomic uint64_t last_plan, last_task;

void nccl_report_tasks(bool on) {
  reporting = on;
  timers_want(on);
}

void nccl_forget(void) {
  reporting = false;
  timers_forget();
}

static char *append(char *to, const char *text, int limit, char ending) {
  for (int i = 0; text && i < limit && text[i]; i++)
    *to++ = text[i];
  *to++ = ending;
  return to;
}

static int init(void **context, uint64_t hash, const char *name, int nodes, int ranks,
                struct watch watch) {
  int saved = errno;
  struct communicator *c = *context = malloc(sizeof *c);
  if (c) {
    *c = (struct communicator){.watch = watch, .hash = hash, .nodes = nodes, .ranks = ranks};
    append(c->name, name, MAX_NAME, '\0');
    timers_add(&c->watch);
    start_from_nccl();
  }
  errno = saved;
  return NCCL_SUCCESS;
}

// Every NCCL 2.27 keeps a communicator's sequence numbers just behind the plugin's context.
static int init_v4(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks,
                   int rank, void *logger) {
  return init(context, hash, name, nodes, ranks,
              (struct watch){.mask = mask,
                             .events = NCCL_COLLECTIVE | NCCL_TRANSFER,
                             .rank = rank,
                             .sequence_numbers = (const uint64_t *)(context + 1)});
}

static int init_v5(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks,
                   int rank, void *logger) {
  int events = NCCL_TRANSFER | NCCL_COLLECTIVE_CALL | NCCL_TRANSFER_CALL;
  return init(context, hash, name, nodes, ranks,
              (struct watch){.mask = mask, .events = events, .rank = rank});
}

// From NCCL 2.31 the host counts only the work that is timed, and the GPU all of it. So the counts
// part at any call made while the agent sleeps, and the timers are never turned on.
static int init_v7(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks,
                   int rank, void *logger) {
  return init(context, hash, name, nodes, ranks,
              (struct watch){.mask = mask, .rank = rank, .has_drifted = true});
}

static int finalize(void *context) {
  int saved = errno;
  struct communicator *c = context;
  if (c) {
    timers_remove(&c->watch);
    free(c);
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
      .rank = c->watch.rank,
      .ranks = c->ranks,
      .nodes = c->nodes,
      .is_transfer = is_transfer,
      .names = names,
      .is_untimed = !c->is_timed,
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
  if (c->is_timed)
    channels_expect(task.channels);
  gtrace_task(&task);
  return task.id;
}

// A handle is NULL, a channel's ticket, or has one of these bits on a task's number or on the
// address of a group's communicator.
static const uintptr_t NUMBER = (uintptr_t)1 << 63, GROUP = (uintptr_t)1 << 62;

static bool is_channel(void *handle) { return handle && !((uintptr_t)handle & (NUMBER | GROUP)); }

// A group gets no handle: with one, NCCL counts a graph's replays in its sequence numbers, and a
// rank that captured the graph while traced would be out of step with the others for good.
static void *start(struct communicator *c, void **slot, const struct nccl_event *event,
                   uint64_t type) {
  if (type == NCCL_KERNEL_CHANNEL) {
    uint64_t task = (uintptr_t)event->parent & ~NUMBER;
    return task ? channel_start(task, event->channel.id, event->channel.gpu_time) : NULL;
  }
  if (!c)
    return NULL;
  if (type == NCCL_GROUP) {
    // A new plan's slot is empty, and a graph's keeps the handle of its last replay.
    c->is_timed = timers_start_plan(&c->watch, *slot != NULL);
    // A graph that was captured awake goes on sending events for as long as it is replayed.
    c->plan = reporting ? ++last_plan : 0;
    c->plan_slot = (uintptr_t)slot;
    return NULL;
  }
  timers_see(&c->watch, event, type);
  if (!c->plan || (type != NCCL_COLLECTIVE && type != NCCL_TRANSFER))
    return NULL;
  uint64_t task = send_task(c, event, type == NCCL_TRANSFER);
  // A graph's channels go on reporting once the timers are off, but not with their own times.
  return c->is_timed ? (void *)(task | NUMBER) : NULL;
}

static int start_event(void *context, void **handle, const struct nccl_event *event) {
  *handle = start(context, handle, event, event->type);
  return NCCL_SUCCESS;
}

// NCCL 2.27 shows no task of a group that has no handle. The group gets one even when the agent is
// asleep, so that the ranks that captured a graph awake all count every replay.
static int start_event_v4(void *context, void **handle, const struct nccl_event *event) {
  void *started = start(context, handle, event, event->type_v4);
  *handle =
      event->type_v4 == NCCL_GROUP && context ? (void *)((uintptr_t)context | GROUP) : started;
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
  else if ((uintptr_t)handle & GROUP)
    timers_end_plan(&((struct communicator *)((uintptr_t)handle & ~GROUP))->watch);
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
