// A library of RCCL's shape, which moves no data. It has the names and the order of what gtrace
// reads, and makes the calls that RCCL makes to itself and to HIP.
#pragma once

#include "rccl.h"

struct ncclSharedResources {
  uint64_t p2pOpCount[128];
  uint64_t collOpCount;
};

struct ncclComm {
  ncclSharedResources *sharedRes;
  char channels[128 * 456];
  uint64_t magic;
#if RCCL_VERSION >= 21800
  uint64_t commHash;
#endif
  int rank, nRanks, cudaDev;
  int64_t busId;
  int nNodes;
  int asyncResult;
  int persistentRefs;
  hipEvent_t doneEvent;

  // What the thread's open group has for this communicator.
  struct {
    int collectives, transfers;
    size_t first_count;
    hipStream_t stream;
  } tasks;
};

struct ncclKernelPlan {
  void *reclaimer[2];
  ncclComm *comm;
  bool persistent;
  const void *kernelFn;
  bool hasProxyOps;
  int collOpCount;
};

// With MSCCL on, an all-reduce of 16-bit floats has an algorithm of its own. Any other call falls
// back.
bool msccl_takes_calls();
int msccl_all_reduce(const void *from, void *to, size_t count, ncclDataType_t, ncclRedOp_t,
                     ncclComm *, hipStream_t);
void msccl_run_saved();

enum class Task { collective, transfer };
int enqueue(Task, size_t count, ncclComm *, hipStream_t);
bool in_group();

// A kernel's grid is as wide as the count of the first call that it carries, so that a test can
// tell.
int launch(const void *kernel, size_t count, ncclComm *, hipStream_t);
