#include "comm.h"
#include "rocm/common/work.h"

#include <stdlib.h>

__global__ void mscclKernel_Sum_half_LL_false(Work) {}

struct SavedCall {
  const void *from;
  void *to;
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op;
  ncclComm *comm;
  hipStream_t stream;
};

static thread_local SavedCall saved[8];
static thread_local int saved_count;
static thread_local bool falling_back;

bool msccl_takes_calls() { return getenv("RCCL_MSCCL_ENABLE") && !falling_back; }

__attribute__((noinline)) int mscclSetupKernel(size_t count, ncclComm *comm, hipStream_t stream) {
  return launch(reinterpret_cast<const void *>(mscclKernel_Sum_half_LL_false), count, comm, stream);
}

void msccl_run_saved() {
  for (int i = 0; i < saved_count && !falling_back; i++)
    mscclSetupKernel(saved[i].count, saved[i].comm, saved[i].stream);
  saved_count = falling_back ? saved_count : 0;
}

// Makes the group's earlier calls again too.
__attribute__((noinline)) int mscclFallBackSavedParams() {
  int status = 0;
  falling_back = true;
  for (int i = 0; i < saved_count; i++) {
    const SavedCall &call = saved[i];
    status |=
        ncclAllReduce(call.from, call.to, call.count, call.type, call.op, call.comm, call.stream);
  }
  falling_back = false;
  saved_count = 0;
  return status;
}

int msccl_all_reduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                     ncclComm *comm, hipStream_t stream) {
  saved[saved_count++] = {from, to, count, type, op, comm, stream};
  if (type != ncclFloat16)
    return mscclFallBackSavedParams();
  if (!in_group())
    msccl_run_saved();
  return 0;
}
