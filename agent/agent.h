// What the agent's files share. exports.map keeps all of it inside the library.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "probes.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

// gtrace reads the state while any thread may be writing it.
#define STATE(member) __atomic_load_n(&gtrace_agent_state.member, __ATOMIC_ACQUIRE)
#define SET_STATE(member, value)                                                                   \
  __atomic_store_n(&gtrace_agent_state.member, value, __ATOMIC_RELEASE)
#define ADD_STATE(member, value)                                                                   \
  __atomic_fetch_add(&gtrace_agent_state.member, value, __ATOMIC_RELEASE)

static inline uint64_t unix_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// probes.S. The kernel keeps this above 0 while there is a probe on gtrace_report.
extern volatile uint16_t gtrace_report_semaphore;

// thread.c
void start_from_nccl(void);
void flush_at_exit(void);

// nccl.c
void nccl_report_tasks(bool on);
void nccl_forget(void);

// channels.c
void channels_accept(bool on);
void channels_expect(unsigned count);
void *channel_start(uint64_t task, unsigned channel, uint64_t gpu_time);
void channel_stop(void *handle, uint64_t gpu_time);
void channel_end(void *handle);
bool channels_outstanding(void);
void channels_send(void);
void channels_forget(void);

// activity.c
bool activity_outstanding(void);

// cupti.c. One thread at a time calls these.
void cupti_start(bool inside_cuinit);
void cupti_poll(void);
void cupti_flush(bool forced);
void cupti_disable(void);
void cupti_leave(void);
void cupti_forget(void);
