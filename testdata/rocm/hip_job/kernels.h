// The kernels in the job's fat binary.
#pragma once

#include "../common/hip_api.h"
#include "../common/work.h"

namespace model {

__global__ void embedding(Work, float *data);
__global__ void attention(Work, float *data);
template <class Value, int width> __global__ void layer_norm(Work, Value *data);
__global__ void backward(Work, float *data);

} // namespace model

extern "C" __global__ void adam_update(Work, float *data);

// Their addresses, as hipLaunchKernel takes them. Only clang can tell those from the host's stubs.
struct Kernels {
  const void *embedding, *attention, *layer_norm, *backward, *adam_update;
};

const Kernels &kernels();
