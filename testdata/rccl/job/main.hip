// Two ranks in one process, one on each GPU. A call is known by its type and its count.
#include "../lib/rccl.h"
#include "rocm/common/gate.h"

#include <stdlib.h>

__global__ void own_kernel() {}

#define CHECK(call)                                                                                \
  if (int status = call; status != 0)                                                              \
  printf("%s returned %d\n", #call, status), exit(1)

struct Rank {
  int number;
  ncclComm *comm;
  hipStream_t stream;
  void *buffer;

  void all_reduce(size_t count, ncclDataType_t type, ncclRedOp_t op = ncclSum) const {
    CHECK(ncclAllReduce(buffer, buffer, count, type, op, comm, stream));
  }
};

static Rank join(int number) {
  Rank rank = {number, nullptr, nullptr, nullptr};
  CHECK(hipSetDevice(number));
  CHECK(hipStreamCreate(&rank.stream));
  CHECK(hipMalloc(&rank.buffer, 4096));
  CHECK(ncclCommInitRank(&rank.comm, 2, {{0x1234abcd5678ef90}}, number));
  rank.all_reduce(1, ncclFloat32);
  CHECK(hipStreamSynchronize(rank.stream));
  return rank;
}

static void single_calls(const Rank &r) {
  const size_t counts[] = {14, 15}, places[] = {0, 14};
  r.all_reduce(10, ncclFloat32, ncclMax);
  CHECK(ncclBcast(r.buffer, 11, ncclFp8E4M3, 1, r.comm, r.stream));
  CHECK(ncclAllToAll(r.buffer, r.buffer, 12, ncclFloat16, r.comm, r.stream));
  CHECK(ncclGather(r.buffer, r.buffer, 13, ncclInt8, 1, r.comm, r.stream));
  CHECK(ncclAllToAllv(r.buffer, counts, places, r.buffer, counts, places, ncclFloat32, r.comm,
                      r.stream));
}

static void groups(const Rank &r) {
  CHECK(ncclGroupStart());
  CHECK(ncclSend(r.buffer, 20, ncclInt8, 1 - r.number, r.comm, r.stream));
  CHECK(ncclRecv(r.buffer, 20, ncclInt8, 1 - r.number, r.comm, r.stream));
  CHECK(ncclAllToAll(r.buffer, r.buffer, 21, ncclInt8, r.comm, r.stream));
  CHECK(ncclGroupEnd());

  CHECK(ncclGroupStart());
  r.all_reduce(30, ncclFloat16);
  r.all_reduce(31, ncclFloat16);
  CHECK(ncclGroupEnd());

  CHECK(ncclGroupStart());
  r.all_reduce(40, ncclFloat16);
  r.all_reduce(41, ncclFloat32);
  CHECK(ncclGroupEnd());
}

static hipStream_t begin_capture() {
  constexpr int relaxed = 2;
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, relaxed));
  return stream;
}

// The call goes into a graph, so the thread's next dispatch is a kernel of the job's own.
static void capture(const Rank &r, hipStream_t capturing) {
  hipGraph_t graph;
  CHECK(ncclAllReduce(r.buffer, r.buffer, 50, ncclFloat32, ncclSum, r.comm, capturing));
  CHECK(hipStreamEndCapture(capturing, &graph));
  own_kernel<<<1, 1, 0, r.stream>>>();
}

int main() {
  const Rank ranks[] = {join(0), join(1)};
  hipStream_t capturing_unseen = begin_capture();
  gate_ready();
  for (const Rank &r : ranks) {
    CHECK(hipSetDevice(r.number));
    single_calls(r);
    groups(r);
    capture(r, r.number == 0 ? begin_capture() : capturing_unseen);
  }
  CHECK(ncclGroupStart());
  for (const Rank &r : ranks)
    r.all_reduce(60, ncclFloat32);
  CHECK(ncclGroupEnd());
  for (const Rank &r : ranks)
    CHECK(hipStreamSynchronize(r.stream));
  gate_done();
}
