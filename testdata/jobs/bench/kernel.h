// Launches of a simulated kernel that takes no time.
#pragma once

#include "held_stream.h"

class Kernel {
public:
  explicit Kernel(CUstream stream) : stream_(stream) {
    CUmodule module;
    check(DRIVER(cuModuleLoadData).function(&module, ""), "cuModuleLoadData");
    check(DRIVER(cuModuleGetFunction).function(&function_, module, "bench_kernel"),
          "cuModuleGetFunction");
  }

  void launch() {
    check(launch_(function_, 128, 1, 1, 256, 1, 1, 0, stream_, nullptr, nullptr), "cuLaunchKernel");
  }

private:
  decltype(&cuLaunchKernel) launch_ = DRIVER(cuLaunchKernel).function;
  CUfunction function_;
  CUstream stream_;
};
