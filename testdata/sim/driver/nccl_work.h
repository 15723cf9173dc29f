// What an NCCL kernel was asked to do, decoded from its arguments.
#pragma once

#include "kernel.h"

#include <map>
#include <vector>

struct NcclWork {
  // Tells the host that it may reuse part of the work FIFO.
  struct Acknowledgement {
    volatile uint32_t *counter;
    uint32_t value;
  };

  char *device_comm = nullptr;
  char *argument_block = nullptr; // NCCL's own copy, valid only during the launch; null before 2.22
  bool has_collectives = false;
  char *first_collective = nullptr; // an ncclDevWorkColl, valid like argument_block
  std::map<int, uint64_t> bytes_to_peer, bytes_from_peer;
  std::vector<Acknowledgement> acknowledgements;
};

NcclWork decode_nccl_work(const KernelLaunch &launch);
