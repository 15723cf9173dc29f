#include <pthread.h>
#include <string.h>

#include "timers.h"

// Tasks are wanted without their times too, for their sequence numbers and algorithms.
enum { TASK_MASK = NCCL_GROUP | NCCL_COLLECTIVE | NCCL_TRANSFER };

// The lock guards the list, and so the masks: NCCL may be unloaded once it has no communicator.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watch *watches;
static bool wanted;
// A change is put off where it would leave work half timed, which NCCL also waits for for ever: in
// a capture, or between a send and the receive that shares its slot.
static atomic_bool is_put_off, any_capturer;

static int mask_of(const struct watch *w) { return __atomic_load_n(w->mask, __ATOMIC_RELAXED); }

static bool is_timed(const struct watch *w) { return mask_of(w) & NCCL_KERNEL_CHANNEL; }

// NCCL 2.27 shows no capture, so there only a plan that runs proves that there is none.
static bool may_be_half_done(const struct watch *w, const struct watch *launching) {
  if (w->capturer || (w != launching && w->in_group))
    return true;
  bool between_groups = launching && launching->mask == w->mask;
  return !between_groups && (w->has_transfers || (w->sequence_numbers && w->has_planned));
}

static void update_mask(const struct watch *of, const struct watch *launching) {
  bool timed = wanted, may_change = true;
  for (struct watch *w = watches; w; w = w->next) {
    if (w->mask == of->mask) {
      timed &= !w->has_drifted;
      may_change &= !may_be_half_done(w, launching);
    }
  }
  int mask = of->events | (wanted ? TASK_MASK : 0) | (timed ? NCCL_KERNEL_CHANNEL : 0);
  if (may_change || mask_of(of) == 0)
    __atomic_store_n(of->mask, mask, __ATOMIC_RELAXED);
  else if (mask_of(of) != mask)
    is_put_off = true;
}

// launching is a communicator whose group of calls has just ended, or NULL.
static void update_masks(const struct watch *launching) {
  uint64_t drifted = 0;
  is_put_off = false;
  for (struct watch *w = watches; w; w = w->next) {
    update_mask(w, launching);
    drifted += w->has_drifted;
  }
  SET_STATE(drifted, drifted);
}

void timers_add(struct watch *w) {
  pthread_mutex_lock(&lock);
  w->next = watches;
  watches = w;
  update_masks(NULL);
  ADD_STATE(communicators, 1);
  pthread_mutex_unlock(&lock);
}

void timers_remove(struct watch *gone) {
  pthread_mutex_lock(&lock);
  bool is_last = true;
  for (struct watch **link = &watches; *link;) { // the child of a fork has no list
    if (*link == gone) {
      *link = gone->next;
      ADD_STATE(communicators, -1);
    } else {
      is_last &= (*link)->mask != gone->mask;
      link = &(*link)->next;
    }
  }
  if (is_last)
    __atomic_store_n(gone->mask, 0, __ATOMIC_RELAXED);
  update_masks(NULL);
  pthread_mutex_unlock(&lock);
}

// A graph leaves nothing to wait for while the timers stay on from its capture.
void timers_want(bool on) {
  pthread_mutex_lock(&lock);
  wanted = on;
  for (struct watch *w = watches; w; w = w->next)
    if (w->has_graph && !is_timed(w))
      w->has_drifted = true;
  update_masks(NULL);
  pthread_mutex_unlock(&lock);
}

void timers_forget(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  watches = NULL;
  wanted = false;
}

static void note_drift(struct watch *w, bool in_plan) {
  if (w->has_drifted)
    return;
  pthread_mutex_lock(&lock);
  w->has_drifted = true;
  update_masks(in_plan ? w : NULL);
  pthread_mutex_unlock(&lock);
}

static void note_graph(struct watch *w) {
  w->has_graph = true;
  if (!is_timed(w))
    note_drift(w, false);
}

// An eager call ends the captures of its own thread and communicator, and says nothing of others.
static void end_captures(const struct watch *called) {
  pthread_mutex_lock(&lock);
  any_capturer = false;
  for (struct watch *w = watches; w; w = w->next) {
    if (w == called || w->capturer == pthread_self())
      w->capturer = 0;
    any_capturer |= w->capturer != 0;
  }
  pthread_mutex_unlock(&lock);
}

static void see_call(struct watch *w, bool captured) {
  if (captured) {
    w->capturer = pthread_self();
    any_capturer = true;
    note_graph(w);
    return;
  }
  if (any_capturer)
    end_captures(w);
  if (w->has_graph) // the host counts a replay only while the last call was a captured one
    note_drift(w, false);
}

// From 2.29 NCCL fuses these into one work, which only the kernel counts.
static void see_broadcast(struct watch *w, int root) {
  if (w->broadcast_root_plus_1 && w->broadcast_root_plus_1 != root + 1)
    note_drift(w, false);
  w->broadcast_root_plus_1 = root + 1;
}

// The first number in a type's name is its bits. NCCL calls ncclUint8 "Unknown".
static size_t size_of(const char *type) {
  size_t bits = 0;
  for (type = type ? type + strcspn(type, "0123456789") : ""; *type >= '0' && *type <= '9'; type++)
    bits = 10 * bits + (*type - '0');
  return bits >= 8 ? bits / 8 : 1;
}

// NCCL rounds each channel's part of a transfer up to 4 KiB. That can leave nothing for the last of
// many channels, whose work only the kernel counts.
static bool leaves_a_channel_empty(const struct nccl_event *event) {
  enum { GRAIN = 4096 };

  size_t channels = event->transfer.channels;
  if (channels < 2)
    return false;
  size_t bytes = event->transfer.count * size_of(event->transfer.type);
  size_t part = (bytes + channels * GRAIN - 1) / (channels * GRAIN) * GRAIN;
  return (channels - 1) * part >= bytes;
}

bool timers_start_plan(struct watch *w, bool is_replay) {
  bool timed = is_timed(w);
  if (is_replay) {
    note_graph(w);
    return timed;
  }
  atomic_store_explicit(&w->in_group, false, memory_order_relaxed);
  atomic_store_explicit(&w->has_planned, true, memory_order_relaxed);
  if (is_put_off) {
    pthread_mutex_lock(&lock);
    update_masks(w);
    pthread_mutex_unlock(&lock);
  }
  return timed;
}

void timers_see(struct watch *w, const struct nccl_event *event, uint64_t type) {
  if (!w->events)
    return;
  if (type == NCCL_COLLECTIVE) {
    w->collectives++;
  } else if (type == NCCL_TRANSFER) {
    atomic_store_explicit(&w->has_transfers, true, memory_order_relaxed);
    if (event->transfer.peer == w->rank || leaves_a_channel_empty(event))
      note_drift(w, true);
  } else if (type == NCCL_GROUP_CALL) {
    w->broadcast_root_plus_1 = 0;
  } else if (type == NCCL_COLLECTIVE_CALL) {
    const char *function = event->collective_call.function;
    if (function && function[0] == 'B' && strcmp(function, "Broadcast") == 0)
      see_broadcast(w, event->collective_call.root);
    see_call(w, event->collective_call.captured);
  } else if (type == NCCL_TRANSFER_CALL) {
    atomic_store_explicit(&w->has_transfers, true, memory_order_relaxed);
    atomic_store_explicit(&w->in_group, !event->transfer_call.captured, memory_order_relaxed);
    see_call(w, event->transfer_call.captured);
  }
}

// A build that kept the numbers elsewhere would only have its timers left off.
void timers_end_plan(struct watch *w) {
  uint64_t numbered = 0;
  for (int function = 0; function < NCCL_NUMBERED_FUNCTIONS; function++)
    numbered += __atomic_load_n(&w->sequence_numbers[function], __ATOMIC_RELAXED);
  if (numbered != w->collectives)
    note_drift(w, true);
}
