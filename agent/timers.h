// Decides when NCCL may be asked to time its kernels.
#pragma once

#include "agent.h"
#include "nccl_profiler.h"

// Up to NCCL 2.30, the host and the GPU each count a channel's work, and the counts drift apart for
// good with a send to oneself, a transfer that leaves one of its channels empty, a group of
// broadcasts from several roots, and the replays of a graph. The host then reads the times of other
// work, or waits for ever for times that were never taken, and hangs in ncclCommDestroy. So on
// those releases the agent watches each communicator, even in its sleep.
struct watch {
  struct watch *next;
  int *mask;  // shared by the communicators of one copy of NCCL
  int events; // what the watch needs to see; 0 where the timers are never on
  int rank;
  atomic_bool has_drifted, has_graph, has_transfers, has_planned;
  atomic_bool in_group;      // a transfer has been called, and not yet planned
  atomic_ulong capturer;     // the thread whose last call was captured here, or 0
  int broadcast_root_plus_1; // of the current group, or 0
  // NCCL 2.27 has no event for a capture, but leaves a graph's untimed collectives out of its
  // sequence numbers. These are NULL and 0 on later releases.
  const uint64_t *sequence_numbers;
  uint64_t collectives;
};

void timers_add(struct watch *w);
void timers_remove(struct watch *w);
void timers_want(bool on);
void timers_forget(void);

// It returns whether the plan's kernel is being timed.
bool timers_start_plan(struct watch *w, bool is_replay);
void timers_see(struct watch *w, const struct nccl_event *event, uint64_t type);
void timers_end_plan(struct watch *w);
