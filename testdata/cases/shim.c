// A library to preload, which stands before the driver as GPU-sharing layers do.
#include "driver.h"

#include <dlfcn.h>

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra) {
  launch_kernel *next = dlsym(RTLD_NEXT, "cuLaunchKernel");
  return next(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
              parameters, extra);
}
