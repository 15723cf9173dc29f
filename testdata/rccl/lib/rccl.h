// The part of RCCL's interface that the test job uses.
#pragma once

#include "rocm/common/hip_api.h"

#define RCCL_API extern "C" __attribute__((visibility("default"), noinline)) int

struct ncclComm;

enum ncclDataType_t { ncclInt8 = 0, ncclFloat16 = 6, ncclFloat32 = 7, ncclFp8E4M3 = 10 };

enum ncclRedOp_t { ncclSum = 0, ncclMax = 2 };

struct ncclUniqueId {
  uint64_t words[16];
};

RCCL_API ncclGetVersion(int *version);
RCCL_API ncclCommInitRank(ncclComm **, int ranks, ncclUniqueId, int rank);
RCCL_API ncclCommCount(ncclComm *, int *ranks);
RCCL_API ncclCommCuDevice(ncclComm *, int *device);
RCCL_API ncclCommUserRank(ncclComm *, int *rank);

RCCL_API ncclGroupStart();
RCCL_API ncclGroupEnd();

RCCL_API ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t, ncclRedOp_t,
                       ncclComm *, hipStream_t);
RCCL_API ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t, int root,
                       ncclComm *, hipStream_t);
RCCL_API ncclBcast(void *buffer, size_t count, ncclDataType_t, int root, ncclComm *, hipStream_t);
RCCL_API ncclAllToAll(const void *from, void *to, size_t count, ncclDataType_t, ncclComm *,
                      hipStream_t);
RCCL_API ncclAllToAllv(const void *from, const size_t *send_counts, const size_t *send_places,
                       void *to, const size_t *receive_counts, const size_t *receive_places,
                       ncclDataType_t, ncclComm *, hipStream_t);
RCCL_API ncclGather(const void *from, void *to, size_t count, ncclDataType_t, int root, ncclComm *,
                    hipStream_t);
RCCL_API ncclSend(const void *from, size_t count, ncclDataType_t, int peer, ncclComm *,
                  hipStream_t);
RCCL_API ncclRecv(void *to, size_t count, ncclDataType_t, int peer, ncclComm *, hipStream_t);
