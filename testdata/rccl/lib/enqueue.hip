#include "comm.h"
#include "rocm/common/work.h"

extern "C" hipError_t hipStreamIsCapturing(hipStream_t, int *status);
extern "C" hipError_t hipExtLaunchKernel(const void *kernel, dim3 grid, dim3 block,
                                         void **arguments, size_t lds, hipStream_t,
                                         hipEvent_t start, hipEvent_t stop, int flags);

__global__ void ncclDevKernel_Generic(Work) {}

static thread_local int group_depth, grouped_count;
static thread_local ncclComm *grouped[8];

bool in_group() { return group_depth > 0; }

static bool is_capturing(hipStream_t stream) {
  int status = 0;
  hipStreamIsCapturing(stream, &status);
  return status != 0;
}

__attribute__((always_inline)) int launch(const void *kernel, size_t count, ncclComm *comm,
                                          hipStream_t stream) {
  Work work = work_of(200);
  void *arguments[] = {&work};
  if (is_capturing(stream))
    return hipLaunchKernel(kernel, count, 64, arguments, 0, stream);
  return hipExtLaunchKernel(kernel, count, 64, arguments, 0, stream, nullptr, comm->doneEvent, 0);
}

__attribute__((noinline)) int ncclLaunchKernel(ncclComm *comm, ncclKernelPlan *plan) {
  int status = launch(plan->kernelFn, comm->tasks.first_count, comm, comm->tasks.stream);
  if (!plan->persistent)
    comm->sharedRes->collOpCount += plan->collOpCount;
  comm->tasks = {};
  return status;
}

int ncclGroupStart_impl() {
  group_depth++;
  return 0;
}

int ncclGroupEnd_impl() {
  if (--group_depth > 0)
    return 0;
  msccl_run_saved();
  int status = 0;
  for (int i = 0; i < grouped_count; i++) {
    ncclKernelPlan plan = {
        .reclaimer = {},
        .comm = grouped[i],
        .persistent = is_capturing(grouped[i]->tasks.stream),
        .kernelFn = reinterpret_cast<const void *>(ncclDevKernel_Generic),
        .hasProxyOps = false,
        .collOpCount = grouped[i]->tasks.collectives,
    };
    status |= ncclLaunchKernel(grouped[i], &plan);
  }
  grouped_count = 0;
  return status;
}

int enqueue(Task task, size_t count, ncclComm *comm, hipStream_t stream) {
  ncclGroupStart_impl();
  if (comm->tasks.collectives + comm->tasks.transfers == 0) {
    grouped[grouped_count++] = comm;
    comm->tasks.first_count = count;
    comm->tasks.stream = stream;
  }
  (task == Task::collective ? comm->tasks.collectives : comm->tasks.transfers)++;
  return ncclGroupEnd_impl();
}
