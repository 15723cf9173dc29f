// When each channel of an NCCL kernel runs each of its batches, and the marks that this leaves in
// NCCL's profiler rings. It follows profiler() and ncclKernelMain() in NCCL's device/common.h.
#pragma once

#include "../common/truth_log.h"
#include "nccl_work.h"

class ChannelRun {
public:
  // Waits until a Unix time.
  using Wait = std::function<void(int64_t)>;

  // The kernel begins now, and has `length_ns` to run once its peers are there. `serial` counts the
  // communicator's kernels.
  ChannelRun(const NcclWork &work, char *device_comm, int device, uint64_t serial,
             int64_t length_ns);

  // These run in this order.
  void start(const Wait &wait);
  void peers_arrived();
  void run_all_but_last_stops(const Wait &wait); // may be left out
  void delay_last_stops(int64_t nanoseconds);    // likewise
  void finish(const Wait &wait);

  void log_tasks(Fields &log) const;

private:
  struct Span {
    int channel;
    const Batch *batch;
    bool is_first, is_last;
    int64_t start, stop;
    std::vector<uint64_t> counters; // by work; 0 for one that leaves no mark
    bool started = false, stopped = false;
  };

  void count_works(Span &span);
  void mark_while(const Wait &wait, const std::function<bool(const Span &, bool stops)> &is_due);
  void mark(Span &span, bool stops);

  char *device_comm_;
  int device_;
  int64_t began_ = unix_ns();
  std::vector<Span> spans_;
};
