// What an NCCL kernel was asked to do, decoded from its arguments.
#pragma once

#include "kernel.h"

#include <map>
#include <vector>

// The works that one channel runs together, from 2.22 on.
struct Batch {
  enum class Type { transfers, collectives, broadcasts };

  Type type;
  std::vector<char *> works;
};

struct NcclWork {
  // Tells the host that it may reuse part of the work FIFO.
  struct Acknowledgement {
    volatile uint32_t *counter;
    uint32_t value;
  };

  bool has_collectives = false;
  char *first_collective = nullptr; // an ncclDevWorkColl
  std::map<int, uint64_t> bytes_to_peer, bytes_from_peer;
  std::map<int, std::vector<Batch>> batches; // by channel
  std::vector<Acknowledgement> acknowledgements;
};

// The launch only copies these. As on a GPU, the kernel follows them to its work when it runs.
class NcclArguments {
public:
  explicit NcclArguments(const KernelLaunch &launch);

  // The result points into this object.
  NcclWork decode();

  char *device_comm;
  char *original = nullptr; // NCCL's own block, valid only during the launch; null before 2.22

private:
  std::vector<char> block_;
  uint64_t channel_mask_ = 0; // these two up to 2.21
  char *fifo_head_ = nullptr;
};
