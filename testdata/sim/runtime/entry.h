// How the runtime's entries are defined, and how they reach the driver.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <map>
#include <string>

// Every entry by name. The private copy of the runtime has no symbols to look them up by.
std::map<std::string, void *> &runtime_entries();

#define ENTRY_RETURNING(Result, name, parameters)                                                  \
  extern "C" Result name parameters;                                                               \
  static void *const listed_##name = runtime_entries()[#name] = reinterpret_cast<void *>(name);    \
  extern "C" Result name parameters

#define ENTRY(name, parameters) ENTRY_RETURNING(cudaError_t, name, parameters)

// Returns null if the driver has no such entry.
void *find_driver_entry(const char *name, int cuda_version, cuuint64_t flags);
void *require_driver_entry(const char *name, cuuint64_t flags);

// Keeps an error for cudaGetLastError. The two APIs number their common errors alike.
cudaError_t remember(int error);

template <class Function> struct DriverEntry;

template <class... Parameters> struct DriverEntry<CUresult(Parameters...)> {
  cudaError_t operator()(Parameters... arguments) const {
    return remember(reinterpret_cast<CUresult (*)(Parameters...)>(address)(arguments...));
  }

  void *address;
};

// `name` has no version suffix; `versioned` is the function whose type it has.
#define DRIVER_AS(name, versioned, flags)                                                          \
  ([] {                                                                                            \
    static void *const address = require_driver_entry(name, flags);                                \
    return DriverEntry<decltype(versioned)>{address};                                              \
  }())

#define DRIVER(name) DRIVER_AS(#name, name, CU_GET_PROC_ADDRESS_LEGACY_STREAM)
#define DRIVER_PTSZ(name) DRIVER_AS(#name, name, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)

#define TRY(call)                                                                                  \
  do {                                                                                             \
    if (cudaError_t error = (call))                                                                \
      return error;                                                                                \
  } while (false)
