#include "entry.h"

#include "../common/process.h"

#include <dlfcn.h>
#include <utility>

static thread_local cudaError_t last_error;

std::map<std::string, void *> &runtime_entries() {
  static std::map<std::string, void *> entries;
  return entries;
}

void *find_driver_entry(const char *name, int cuda_version, cuuint64_t flags) {
  static const auto get_address = [] {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
      die(dlerror());
    return reinterpret_cast<decltype(&cuGetProcAddress_v2)>(dlsym(driver, "cuGetProcAddress_v2"));
  }();
  void *address = nullptr;
  get_address(name, &address, cuda_version, flags, nullptr);
  return address;
}

void *require_driver_entry(const char *name, cuuint64_t flags) {
  // The runtime initialises the driver when it is first used.
  static const CUresult initialized =
      reinterpret_cast<decltype(&cuInit)>(find_driver_entry("cuInit", CUDA_VERSION, 0))(0);
  if (initialized != CUDA_SUCCESS)
    die("cuInit failed");
  void *address = find_driver_entry(name, CUDA_VERSION, flags);
  if (!address)
    die(std::string("the simulated driver lacks ") + name);
  return address;
}

cudaError_t remember(int error) {
  if (error != cudaSuccess && error != cudaErrorNotReady)
    last_error = cudaError_t(error);
  return cudaError_t(error);
}

ENTRY(cudaGetLastError, ()) { return std::exchange(last_error, cudaSuccess); }

ENTRY(cudaPeekAtLastError, ()) { return last_error; }

ENTRY_RETURNING(const char *, cudaGetErrorName, (cudaError_t error)) {
  const char *name = "";
  DRIVER(cuGetErrorName)(CUresult(error), &name);
  return name;
}

ENTRY_RETURNING(const char *, cudaGetErrorString, (cudaError_t error)) {
  const char *text = "";
  DRIVER(cuGetErrorString)(CUresult(error), &text);
  return text;
}

static cudaError_t get_entry_point(const char *name, void **address, int cuda_version,
                                   cuuint64_t flags, cudaDriverEntryPointQueryResult *status) {
  *address = find_driver_entry(name, cuda_version, flags);
  if (status)
    *status = *address ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

ENTRY(cudaGetDriverEntryPoint, (const char *name, void **address, unsigned long long flags,
                                cudaDriverEntryPointQueryResult *status)) {
  return get_entry_point(name, address, CUDA_VERSION, flags, status);
}

ENTRY(cudaGetDriverEntryPointByVersion,
      (const char *name, void **address, unsigned cuda_version, unsigned long long flags,
       cudaDriverEntryPointQueryResult *status)) {
  return get_entry_point(name, address, cuda_version, flags, status);
}

// CUDA 11's cudaGetDriverEntryPoint, which has no status argument.
ENTRY(get_driver_entry_point_11, (const char *name, void **address, unsigned long long flags)) {
  return get_entry_point(name, address, 11080, flags, nullptr);
}
