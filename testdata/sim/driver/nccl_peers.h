// How a kernel finds out that the other ranks of its communicator have reached it.
#pragma once

#include "../common/machine.h"
#include "../common/shared_file.h"
#include "nccl_work.h"

// How far each rank has come. Transfers count in bytes, since the two ends may group them into
// kernels differently.
struct Arrivals {
  Bell changed;
  std::atomic<uint64_t> collective_kernels[machine::device_count];
  std::atomic<uint64_t> bytes_sent[machine::device_count][machine::device_count];     // [from][to]
  std::atomic<uint64_t> bytes_expected[machine::device_count][machine::device_count]; // [from][to]
};

// NCCL runs one kernel of a communicator at a time, so this needs no lock.
struct Communicator {
  void arrive(const NcclWork &work);
  bool peers_arrived(const NcclWork &work) const;

  std::string label;
  char *host_comm;
  int rank, size;
  Arrivals &arrivals;
  std::map<const void *, uint64_t> next_network_step; // by connection
  uint64_t kernels = 0;
  int64_t collective_us = -1; // negative for the default; only the launching thread uses it
};

void declare_communicator(void *comm, const char *label);
void set_collective_time(void *comm, int64_t microseconds);

// A framework declares nothing. With SIM_FRAMEWORK set, its communicators are found through the
// memory pool that each creates, since NCCL has the handle written straight into its ncclComm.
void note_memory_pool(CUmemoryPool *handle);
void forget_memory_pool(CUmemoryPool pool);

// Returns null if it was neither declared nor found.
std::shared_ptr<Communicator> find_communicator(const char *device_comm);
