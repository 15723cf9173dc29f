// The GPU's half of one kernel's network traffic. The slices are empty, but NCCL's real proxy sends
// and receives each of them, so its operations cannot finish without the kernel, nor it without
// them.
#pragma once

#include "nccl_proxy_ops.h"

class NetworkTraffic {
public:
  NetworkTraffic(Communicator &comm, const std::vector<ProxyOp> &ops);

  size_t total_slices() const { return total_slices_; }

  // Moves the slices that can move now, except the last one on each connection.
  void advance();

  // Moves all that is left, waiting for the proxy as needed.
  void finish();

private:
  struct Slice {
    uint64_t first_step, end_step;
  };

  struct Connection {
    bool sends;
    std::deque<Slice> slices;
  };

  bool move_slices(size_t held_back);

  std::map<char *, Connection> connections_;
  size_t total_slices_ = 0;
};

constexpr int network_poll_us = 50;
