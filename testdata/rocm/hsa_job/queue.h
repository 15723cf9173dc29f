// A queue whose packets the job writes by hand. Writing and ringing are separate, and both logged.
#pragma once

#include "system.h"

class Queue {
public:
  Queue(int gpu, uint32_t packets, bool profiled = false);
  Queue(const Queue &) = delete;
  ~Queue();

  // Waits for room, and returns the first index.
  uint64_t reserve(uint64_t count = 1);

  // The kernel, its shape, its scratch and its LDS all follow from the index.
  void write_kernel(uint64_t index, uint32_t microseconds, hsa_signal_t completion = {});
  void write_barrier(uint64_t index, hsa_packet_type_t, std::vector<hsa_signal_t> dependencies,
                     hsa_signal_t completion = {});
  void ring(uint64_t index);

  // One packet and its doorbell.
  void dispatch(uint32_t microseconds, hsa_signal_t completion = {});

  void wait_until_consumed(uint64_t index);

  // Sends a barrier, and waits for it.
  void drain();

  // Logs the times that ROCr gives for a packet of this queue's.
  void log_times(hsa_signal_t completion);

private:
  template <class Packet> void publish(uint64_t index, Packet, hsa_packet_type_t);

  int gpu_;
  const Agent &agent_;
  hsa_queue_t *queue_;
  hsa_signal_t drained_ = create_signal(0);
};
