#pragma once

#include "runtime_calls.h"

struct Kernel {
  // Registers a host stub with the runtime, as nvcc's code does. An exported one needs no name.
  template <class Stub>
  static Kernel from_stub(Stub *stub, dim3 grid, dim3 block, uint32_t microseconds,
                          const char *name = nullptr) {
    return registered(reinterpret_cast<const void *>(stub), grid, block, microseconds, name);
  }

  static Kernel registered(const void *stub, dim3 grid, dim3 block, uint32_t microseconds,
                           const char *name);

  Fields launching(cudaStream_t stream) const;
  void launch(cudaStream_t stream, bool per_thread = false) const;

  std::string name;
  const char *naming; // how a tracer can learn the name; the test bed's Naming lists the values
  dim3 grid, block;
  uint32_t microseconds;
  const void *stub = nullptr;
  CUfunction function = nullptr;
};

// The simulator takes a kernel's first parameter as its duration.
struct Parameters {
  explicit Parameters(const Kernel &kernel) : list{const_cast<uint32_t *>(&kernel.microseconds)} {}

  void *list[1];
};
