#include "comm.h"

int ncclAllReduce_impl(const void *from, void *to, size_t count, ncclDataType_t type,
                       ncclRedOp_t op, ncclComm *comm, hipStream_t stream) {
  if (msccl_takes_calls())
    return msccl_all_reduce(from, to, count, type, op, comm, stream);
  return enqueue(Task::collective, count, comm, stream);
}

int ncclBroadcast_impl(const void *, void *, size_t count, ncclDataType_t, int, ncclComm *comm,
                       hipStream_t stream) {
  return enqueue(Task::collective, count, comm, stream);
}

int ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm *comm,
              hipStream_t stream) {
  return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

static int transfer(size_t count, ncclComm *comm, hipStream_t stream) {
  ncclGroupStart();
  enqueue(Task::transfer, count, comm, stream);
  return ncclGroupEnd();
}

int ncclSend_impl(const void *, size_t count, ncclDataType_t, int, ncclComm *comm,
                  hipStream_t stream) {
  return transfer(count, comm, stream);
}

int ncclRecv_impl(void *, size_t count, ncclDataType_t, int, ncclComm *comm, hipStream_t stream) {
  return transfer(count, comm, stream);
}

int ncclAllToAll_impl(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm *comm,
                      hipStream_t stream) {
  ncclGroupStart();
  for (int peer = 0; peer < comm->nRanks; peer++) {
    ncclSend(from, count, type, peer, comm, stream);
    ncclRecv(to, count, type, peer, comm, stream);
  }
  return ncclGroupEnd();
}

int ncclAllToAllv_impl(const void *from, const size_t *send_counts, const size_t *, void *to,
                       const size_t *receive_counts, const size_t *, ncclDataType_t type,
                       ncclComm *comm, hipStream_t stream) {
  ncclGroupStart();
  for (int peer = 0; peer < comm->nRanks; peer++) {
    ncclSend(from, send_counts[peer], type, peer, comm, stream);
    ncclRecv(to, receive_counts[peer], type, peer, comm, stream);
  }
  return ncclGroupEnd();
}

int ncclGather_impl(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                    ncclComm *comm, hipStream_t stream) {
  ncclGroupStart();
  for (int peer = 0; comm->rank == root && peer < comm->nRanks; peer++)
    ncclRecv(to, count, type, peer, comm, stream);
  ncclSend(from, count, type, root, comm, stream);
  return ncclGroupEnd();
}
