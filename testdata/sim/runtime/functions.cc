#include "functions.h"

#include <mutex>

namespace {

struct Stub {
  std::string kernel_name;
  CUfunction function = nullptr;
};

std::mutex stubs_mutex;
auto &stubs = *new std::map<const void *, Stub>;

cudaError_t kernel_of(const void *stub, CUkernel *kernel) {
  static CUlibrary library;
  std::lock_guard lock(stubs_mutex);
  auto found = stubs.find(stub);
  if (found == stubs.end())
    return remember(cudaErrorInvalidDeviceFunction);
  if (!library)
    TRY(DRIVER(cuLibraryLoadData)(&library, "", nullptr, nullptr, 0, nullptr, nullptr, 0));
  return DRIVER(cuLibraryGetKernel)(kernel, library, found->second.kernel_name.c_str());
}

} // namespace

void register_stub(const void *stub, const std::string &kernel_name) {
  std::lock_guard lock(stubs_mutex);
  stubs[stub] = {kernel_name};
}

cudaError_t function_of(const void *stub, CUfunction *function) {
  static CUmodule module;
  std::lock_guard lock(stubs_mutex);
  auto found = stubs.find(stub);
  if (found == stubs.end())
    return remember(cudaErrorInvalidDeviceFunction);
  if (!module)
    TRY(DRIVER(cuModuleLoadData)(&module, ""));
  if (!found->second.function)
    TRY(DRIVER(cuModuleGetFunction)(&found->second.function, module,
                                    found->second.kernel_name.c_str()));
  *function = found->second.function;
  return cudaSuccess;
}

ENTRY(cudaGetFuncBySymbol, (cudaFunction_t * function, const void *stub)) {
  return function_of(stub, function);
}

ENTRY(__cudaGetKernel, (cudaKernel_t * kernel, const void *stub)) {
  return kernel_of(stub, kernel);
}

// The structure grows between CUDA versions, so only members that all have are written.
ENTRY(cudaFuncGetAttributes, (cudaFuncAttributes * attributes, const void *stub)) {
  CUfunction function;
  TRY(function_of(stub, &function));
  int shared_bytes, local_bytes;
  TRY(DRIVER(cuFuncGetAttribute)(&shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
  TRY(DRIVER(cuFuncGetAttribute)(&local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function));
  attributes->sharedSizeBytes = shared_bytes;
  attributes->localSizeBytes = local_bytes;
  auto get = DRIVER(cuFuncGetAttribute);
  TRY(get(&attributes->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
  TRY(get(&attributes->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
  TRY(get(&attributes->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function));
  return get(&attributes->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
}

ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
      (int *blocks, const void *stub, int threads, size_t shared_bytes, unsigned flags)) {
  CUfunction function;
  TRY(function_of(stub, &function));
  return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(blocks, function, threads,
                                                                      shared_bytes, flags);
}

ENTRY(cudaFuncSetAttribute, (const void *stub, cudaFuncAttribute attribute, int value)) {
  CUfunction function;
  TRY(function_of(stub, &function));
  return DRIVER(cuFuncSetAttribute)(function, CUfunction_attribute(attribute), value);
}

// What nvcc's generated code calls when a library loads. Only the kernels' names matter here.
extern "C" {

void __cudaRegisterFunction(void **, const char *stub, char *, const char *kernel_name) {
  register_stub(stub, kernel_name);
}

void **__cudaRegisterFatBinary(void *) {
  static void *binary;
  return &binary;
}

void __cudaRegisterFatBinaryEnd(void **) {}

void __cudaUnregisterFatBinary(void **) {}

void __cudaRegisterVar() {}
}
