// From a kernel's host stub to the driver's handle.
#pragma once

#include "entry.h"

void register_stub(const void *stub, const std::string &kernel_name);

// Asks the driver on first use, as CUDA's lazy loading does.
cudaError_t function_of(const void *stub, CUfunction *function);

// Several of the driver's structures spell a launch's shape in the same way.
template <class Launch> void set_shape(Launch &launch, dim3 grid, dim3 block, size_t shared_bytes) {
  launch.gridDimX = grid.x;
  launch.gridDimY = grid.y;
  launch.gridDimZ = grid.z;
  launch.blockDimX = block.x;
  launch.blockDimY = block.y;
  launch.blockDimZ = block.z;
  launch.sharedMemBytes = shared_bytes;
}
