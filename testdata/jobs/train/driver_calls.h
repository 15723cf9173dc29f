// Each logged call into the driver that a tracer should see, made directly.
#pragma once

#include "kernel.h"

// Control bytes, invalid UTF-8, a comma, a quote and a leading "=".
constexpr char hostile_name[] = "=1+2,\"quoted\"\x1b[31m\n\t\x01\xff\xc3(end";

Kernel look_up_in_module(const char *name, const char *naming);

// Returns the library's kernel, which can be launched as it is, and the function made from it.
std::pair<Kernel, Kernel> look_up_in_library(const char *name, const char *naming);

// One thread's calls. With `per_thread`, each goes to its _ptsz or _ptds twin if it has one.
class DriverCalls {
public:
  DriverCalls(CUstream stream, bool per_thread);

  void launch_each_way(const Kernel &kernel);
  void launch_graph(CUgraphExec graph);
  void copy_each_way();
  void allocate_each_way();
  void wait_each_way();

private:
  template <class Function> Api<Function> twin(Api<Function> api) const {
    return api.per_thread(per_thread_);
  }

  template <class Sync, class Async, class... Arguments>
  void copy(Api<Sync> sync, Api<Async> async, const char *direction, size_t bytes,
            Arguments... arguments);

  CUstream stream_;
  bool per_thread_;
  CUstream other_stream_ = create_stream();
  CUevent event_ = create_event();
  void *host_;
  CUdeviceptr device_, other_device_;
};
