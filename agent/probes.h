// All that gtrace sees of the agent. A job may hold the agent of another release, so members are
// only appended, and nothing changes its meaning. Package probes/internal/agent has the same
// layout.
//
// Each probe is an exported function whose first instruction is a USDT site of provider gtrace.
// Times from the host are CLOCK_REALTIME, which is CUPTI's own and the same in every time
// namespace.
#pragma once

#include <stdint.h>

enum gtrace_cupti {
  GTRACE_CUPTI_OFF = 0,          // asleep, or not tried yet
  GTRACE_CUPTI_ON = 1,           // records are being collected
  GTRACE_CUPTI_MISSING = 2,      // no libcupti could be loaded
  GTRACE_CUPTI_VERSION = 3,      // detail is an API version whose records the agent cannot read
  GTRACE_CUPTI_OTHER_CLIENT = 4, // another profiler has it
  GTRACE_CUPTI_FAILED = 5,       // detail is a CUptiResult
  GTRACE_CUPTI_NO_DRIVER = 6,    // the job has not initialised CUDA
};

// gtrace reads this variable to know when the agent has woken, and when it has sent its last.
struct gtrace_state {
  uint64_t running;       // the agent's thread exists
  uint64_t awake;         // set once everything is on, and cleared once everything is sent
  uint64_t rounds;        // how often the thread has sent all that it had
  uint64_t communicators; // those that NCCL has shown to the agent, and not yet destroyed
  uint64_t cupti;         // an enum gtrace_cupti
  uint64_t cupti_detail;
  uint64_t dropped; // CUPTI's count of records that it had no room for, since the agent was loaded
  uint64_t drifted; // communicators that keep the timers off, as NCCL would lose count there
};

// NCCL has handed a collective, a send or a receive to the GPU.
struct gtrace_task {
  uint64_t id;        // from 1
  uint64_t plan;      // shared by the tasks of one run of one kernel, from 1
  uint64_t plan_slot; // where NCCL keeps the handle of that plan's group event
  uint64_t comm_hash;
  uint64_t sequence; // for a collective
  uint64_t count;
  uint64_t send, receive; // a send or a receive has its one buffer in both
  int32_t rank, ranks, nodes;
  int32_t peer; // or the root
  uint32_t channels;
  uint32_t is_transfer; // a send or a receive
  // NCCL's words for the function, type, algorithm and protocol, and the communicator's name. A tab
  // follows each but the last, and any may be empty.
  const char *names;
  uint64_t is_untimed; // no channel will report on it
};

// One channel has done its part of a task.
struct gtrace_channel {
  const struct gtrace_channel *next;
  uint64_t task;
  uint64_t channel;
  uint64_t start, stop;           // by the GPU's timer
  uint64_t start_seen, stop_seen; // when NCCL reported each
};

enum gtrace_work_type { GTRACE_KERNEL = 1, GTRACE_COPY = 2, GTRACE_MEMSET = 3 };

// One of CUPTI's activity records.
struct gtrace_work {
  const struct gtrace_work *next;
  uint64_t start, end; // 0 for work that had not finished
  uint64_t name;       // a kernel's, as given to gtrace_name
  uint64_t graph_node; // 0 outside a graph
  uint64_t bytes;
  uint64_t bus; // domain << 20 | bus << 12 | device << 4, as NCCL writes it; 0 if unknown
  uint32_t type;
  uint32_t correlation;
  uint32_t stream;
  uint32_t copy_kind; // a CUpti_ActivityMemcpyKind
  uint32_t grid[3], block[3];
};

// A list that is given to a probe has at most this many nodes.
enum { GTRACE_MAX_LIST = 256 };

extern struct gtrace_state gtrace_agent_state;

// This probe has the semaphore that keeps the agent awake. It fires when the state has changed, and
// at least once a second.
void gtrace_report(const struct gtrace_state *state);

// These fire on the job's own thread, inside its call.
void gtrace_task(const struct gtrace_task *task);
void gtrace_call(uint64_t correlation);        // a launch, a copy or a graph's replay
void gtrace_memset_call(uint64_t correlation); // which gtrace has no other probe for

// These fire later, on whichever thread has the records.
void gtrace_channels(const struct gtrace_channel *first);
void gtrace_works(const struct gtrace_work *first);
// It comes before the works that use the handle, which has its top bit set so as to be no address.
void gtrace_name(uint64_t handle, const char *name);

// Starts the agent's thread if there is none, and returns 0 or an errno. gtrace calls it in a job
// into which it has loaded the agent.
int gtrace_start(void);
