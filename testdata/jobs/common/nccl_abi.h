// The part of NCCL's interface that the jobs use. One build of a job runs on every version, so it
// cannot take this from the nccl.h of any one of them.
#pragma once

#include <climits>
#include <cuda_runtime_api.h>

using ncclComm_t = struct ncclComm *;

enum ncclResult_t { ncclSuccess = 0, ncclInProgress = 7 };

enum ncclRedOp_t { ncclSum = 0, ncclMax = 2 };

enum ncclDataType_t {
  ncclInt8,
  ncclUint8,
  ncclInt32,
  ncclUint32,
  ncclInt64,
  ncclUint64,
  ncclFloat16,
  ncclFloat32,
  ncclFloat64,
  ncclBfloat16
};

struct ncclUniqueId {
  char bytes[128];
};

// As in 2.27. Older versions ignore the tail, and newer ones use defaults for the rest.
struct ncclConfig_t {
  static constexpr int unset = INT_MIN;

  size_t size = sizeof(ncclConfig_t);
  unsigned magic = 0xcafebeef;
  unsigned version = 22703;
  int blocking = 1;
  int cgaClusterSize = unset, minCTAs = unset, maxCTAs = unset;
  const char *netName = nullptr;
  int splitShare = unset, trafficClass = unset;
  const char *commName = nullptr;
  int collnetEnable = unset, CTAPolicy = unset, shrinkShare = unset, nvlsCTAs = unset;
};

ncclResult_t ncclGetUniqueId(ncclUniqueId *);
ncclResult_t ncclCommInitRank(ncclComm_t *, int size, ncclUniqueId, int rank);
ncclResult_t ncclCommInitRankConfig(ncclComm_t *, int size, ncclUniqueId, int rank, ncclConfig_t *);
ncclResult_t ncclCommSplit(ncclComm_t, int color, int key, ncclComm_t *, ncclConfig_t *);
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t *);
ncclResult_t ncclCommDestroy(ncclComm_t);
ncclResult_t ncclGroupStart();
ncclResult_t ncclGroupEnd();

using NcclReduction = ncclResult_t(const void *, void *, size_t, ncclDataType_t, ncclRedOp_t,
                                   ncclComm_t, cudaStream_t);
using NcclExchange = ncclResult_t(const void *, void *, size_t, ncclDataType_t, ncclComm_t,
                                  cudaStream_t);
using NcclRooted = ncclResult_t(const void *, void *, size_t, ncclDataType_t, int root, ncclComm_t,
                                cudaStream_t);
using NcclInPlace = ncclResult_t(void *, size_t, ncclDataType_t, int peer_or_root, ncclComm_t,
                                 cudaStream_t);

NcclReduction ncclAllReduce, pncclAllReduce, ncclReduceScatter;
NcclExchange ncclAllGather, ncclAlltoAll;
NcclRooted ncclBroadcast, ncclGather, ncclScatter;
NcclInPlace ncclBcast, ncclSend, ncclRecv;
ncclResult_t ncclReduce(const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, int root,
                        ncclComm_t, cudaStream_t);
ncclResult_t ncclAllReduceConfig(const void *, void *, size_t, ncclDataType_t, ncclRedOp_t,
                                 ncclComm_t, cudaStream_t, const void *config);
