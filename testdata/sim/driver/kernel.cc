// Kernel launches. A kernel that is not NCCL's only sleeps.
#include "kernel.h"

#include "device_work.h"
#include "entry.h"
#include "nccl_kernel.h"

#include <utility>

// The test bed's own kernels take their time as their first parameter. A framework's do not.
static uint32_t kernel_us(const KernelLaunch &launch) {
  static const long fixed = number_setting("SIM_KERNEL_US", -1);
  if (fixed >= 0)
    return fixed;
  return launch.parameters ? *static_cast<uint32_t *>(launch.parameters[0]) : 0;
}

static thread_local void (*next_stall)();

void stall_next_kernel(void (*stall)()) { next_stall = stall; }

Submission kernel_run(const KernelLaunch &launch) {
  Fields description;
  description.add("kind", "kernel")
      .add("name", launch.function->name)
      .add("grid", launch.grid)
      .add("block", launch.block);
  Activity activity{Activity::Kind::kernel, launch.function->name.c_str(), launch.grid,
                    launch.block};
  if (is_nccl_kernel(launch.function->name))
    return device_work(activity, std::move(description), nccl_kernel(launch));
  uint32_t microseconds = kernel_us(launch);
  return device_work(activity, std::move(description),
                     [=, stall = std::exchange(next_stall, nullptr)](Fields &) {
                       if (stall)
                         stall();
                       sleep_us(microseconds);
                     });
}

static CUresult launch_kernel(Stream &stream, const KernelLaunch &launch) {
  if (!launch.function)
    return CUDA_ERROR_INVALID_HANDLE;
  stream.submit(kernel_run(launch));
  return CUDA_SUCCESS;
}

PTSZ_ENTRIES(cuLaunchKernel,
             (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
              unsigned block_x, unsigned block_y, unsigned block_z, unsigned, CUstream stream,
              void **parameters, void **extra),
             launch_kernel(STREAM(stream), {function, dim3(grid_x, grid_y, grid_z),
                                            dim3(block_x, block_y, block_z), parameters, extra}))

PTSZ_ENTRIES(cuLaunchCooperativeKernel,
             (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
              unsigned block_x, unsigned block_y, unsigned block_z, unsigned, CUstream stream,
              void **parameters),
             launch_kernel(STREAM(stream), {function, dim3(grid_x, grid_y, grid_z),
                                            dim3(block_x, block_y, block_z), parameters, nullptr}))

PTSZ_ENTRIES(cuLaunchKernelEx,
             (const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra),
             launch_kernel(STREAM(config->hStream),
                           {function, dim3(config->gridDimX, config->gridDimY, config->gridDimZ),
                            dim3(config->blockDimX, config->blockDimY, config->blockDimZ),
                            parameters, extra}))
