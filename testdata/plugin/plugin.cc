// Somebody else's NCCL profiler plugin. It asks for the events in OTHER_PLUGIN_MASK, and writes
// each channel's times to OTHER_PLUGIN_LOG. Its handles come from malloc, and so are soon used
// again.
#include "../sim/common/process.h"
#include "interface.h"

#include <atomic>
#include <cinttypes>
#include <fcntl.h>
#include <mutex>
#include <set>

namespace {

struct Event;

// NCCL does not say how many channels of a transfer will follow, and a collective's may never come.
// Tasks that are still waiting go with their communicator.
struct Context {
  std::mutex mutex;
  std::set<Event *> tasks;
};

struct Event {
  uint64_t type;
  Context *context;
  const char *function = "";
  size_t count = 0;
  int peer = 0;
  std::atomic<int> references = 1; // NCCL's own, and one for each channel to come

  Event *task = nullptr; // these for a channel
  int channel = 0;
  uint64_t timer_start = 0;
};

int wanted_events() {
  static const int mask = number_setting("OTHER_PLUGIN_MASK");
  return mask;
}

int init(void **context, int *mask) {
  *context = new Context;
  *mask = wanted_events();
  return 0;
}

void await_channels(Event *task, int references) {
  if (!(wanted_events() & channel_event))
    return;
  task->references += references;
  std::lock_guard lock(task->context->mutex);
  task->context->tasks.insert(task);
}

void release(Event *event) {
  if (--event->references > 0)
    return;
  if (event->type == collective_event) {
    std::lock_guard lock(event->context->mutex);
    event->context->tasks.erase(event);
  }
  delete event;
}

template <class Type> int start_event(void *context, void **handle, Description<Type> *about) {
  auto *event = new Event{about->type, static_cast<Context *>(context)};
  if (about->type == collective_event) {
    event->function = about->collective.function;
    event->count = about->collective.count;
    event->peer = about->collective.root;
    await_channels(event, about->collective.channels);
  } else if (about->type == transfer_event) {
    event->function = about->transfer.function;
    event->count = about->transfer.count;
    event->peer = about->transfer.peer;
    await_channels(event, 1);
  } else if (about->type == channel_event) {
    event->task = static_cast<Event *>(about->parent);
    event->channel = about->channel.id;
    event->timer_start = about->channel.timer;
  }
  *handle = event;
  return 0;
}

int record_state(void *handle, int state, const uint64_t *timer) {
  static const int log = open(text_setting("OTHER_PLUGIN_LOG").c_str(),
                              O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  auto *event = static_cast<Event *>(handle);
  if (state == channel_stopped && event->task && log >= 0)
    dprintf(log,
            R"({"func":"%s","count":%zu,"peer":%d,"channel":%d,"timer_start":%)" PRIu64
            R"(,"timer_stop":%)" PRIu64 "}\n",
            event->task->function, event->task->count, event->task->peer, event->channel,
            event->timer_start, *timer);
  return 0;
}

int stop_event(void *handle) {
  auto *event = static_cast<Event *>(handle);
  if (event->task && event->task->type == collective_event)
    release(event->task);
  release(event);
  return 0;
}

int finalize(void *opaque) {
  auto *context = static_cast<Context *>(opaque);
  for (Event *task : context->tasks)
    delete task;
  delete context;
  return 0;
}

} // namespace

extern "C" {

Profiler<InitV4, uint8_t> ncclProfiler_v4{"other",
                                          [](void **context, int *mask, const char *, uint64_t, int,
                                             int, int, void *) { return init(context, mask); },
                                          start_event,
                                          stop_event,
                                          record_state,
                                          finalize};

Profiler<InitV5, uint64_t> ncclProfiler_v5{"other",
                                           [](void **context, uint64_t, int *mask, const char *,
                                              int, int, int,
                                              void *) { return init(context, mask); },
                                           start_event,
                                           stop_event,
                                           record_state,
                                           finalize};
}
