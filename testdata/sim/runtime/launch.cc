#include "functions.h"

#include <tuple>
#include <vector>

namespace {

// The <<<>>> syntax hands these to the kernel's stub. The arguments may hold launches of their own.
thread_local std::vector<std::tuple<dim3, dim3, size_t, cudaStream_t>> call_configurations;

// `launch` is the driver's entry or its twin; `extra` is the argument that only some entries take.
template <class Launch, class... Extra>
cudaError_t launch_function(Launch launch, CUfunction function, dim3 grid, dim3 block,
                            void **parameters, size_t shared_bytes, cudaStream_t stream,
                            Extra... extra) {
  return launch(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream,
                parameters, extra...);
}

template <class Launch, class... Arguments>
cudaError_t launch_stub(Launch launch, const void *stub, Arguments... arguments) {
  CUfunction function;
  TRY(function_of(stub, &function));
  return launch_function(launch, function, arguments...);
}

cudaError_t launch_configured(DriverEntry<decltype(cuLaunchKernelEx)> launch,
                              const cudaLaunchConfig_t *config, const void *stub,
                              void **parameters) {
  CUfunction function;
  TRY(function_of(stub, &function));
  CUlaunchConfig driver_config{};
  set_shape(driver_config, config->gridDim, config->blockDim, config->dynamicSmemBytes);
  driver_config.hStream = config->stream;
  return launch(&driver_config, function, parameters, nullptr);
}

} // namespace

#define LAUNCH_ENTRIES(suffix, DRIVER_ENTRY)                                                       \
  ENTRY(cudaLaunchKernel##suffix, (const void *stub, dim3 grid, dim3 block, void **parameters,     \
                                   size_t shared_bytes, cudaStream_t stream)) {                    \
    return launch_stub(DRIVER_ENTRY(cuLaunchKernel), stub, grid, block, parameters, shared_bytes,  \
                       stream, nullptr);                                                           \
  }                                                                                                \
  ENTRY(cudaLaunchCooperativeKernel##suffix,                                                       \
        (const void *stub, dim3 grid, dim3 block, void **parameters, size_t shared_bytes,          \
         cudaStream_t stream)) {                                                                   \
    return launch_stub(DRIVER_ENTRY(cuLaunchCooperativeKernel), stub, grid, block, parameters,     \
                       shared_bytes, stream);                                                      \
  }                                                                                                \
  ENTRY(cudaLaunchKernelExC##suffix,                                                               \
        (const cudaLaunchConfig_t *config, const void *stub, void **parameters)) {                 \
    return launch_configured(DRIVER_ENTRY(cuLaunchKernelEx), config, stub, parameters);            \
  }                                                                                                \
  ENTRY(__cudaLaunchKernel##suffix,                                                                \
        (cudaKernel_t kernel, dim3 grid, dim3 block, void **parameters, size_t shared_bytes,       \
         cudaStream_t stream)) {                                                                   \
    return launch_function(DRIVER_ENTRY(cuLaunchKernel), reinterpret_cast<CUfunction>(kernel),     \
                           grid, block, parameters, shared_bytes, stream, nullptr);                \
  }

LAUNCH_ENTRIES(, DRIVER)
LAUNCH_ENTRIES(_ptsz, DRIVER_PTSZ)

ENTRY(__cudaPushCallConfiguration,
      (dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)) {
  call_configurations.emplace_back(grid, block, shared_bytes, stream);
  return cudaSuccess;
}

ENTRY(__cudaPopCallConfiguration,
      (dim3 * grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream)) {
  if (call_configurations.empty())
    return remember(cudaErrorMissingConfiguration);
  std::tie(*grid, *block, *shared_bytes, *stream) = call_configurations.back();
  call_configurations.pop_back();
  return cudaSuccess;
}
