// The bodies never run. They only decide how much LDS and scratch a dispatch asks for.
#include "kernels.h"

namespace model {

__global__ void embedding(Work, float *data) { data[0] += 1; }

__global__ void attention(Work work, float *data) {
  __shared__ volatile float tile[1024];
  tile[work.microseconds] = data[0];
  data[1] = tile[work.faults];
}

template <class Value, int width> __global__ void layer_norm(Work, Value *data) { *data /= width; }

__global__ void backward(Work work, float *data) {
  volatile float spilled[64];
  spilled[work.microseconds] = data[0];
  data[1] = spilled[work.faults];
}

} // namespace model

__global__ void adam_update(Work, float *data) { data[0] -= 1; }

const Kernels &kernels() {
  static const Kernels all = {
      reinterpret_cast<const void *>(model::embedding),
      reinterpret_cast<const void *>(model::attention),
      reinterpret_cast<const void *>(model::layer_norm<float, 256>),
      reinterpret_cast<const void *>(model::backward),
      reinterpret_cast<const void *>(adam_update),
  };
  return all;
}
