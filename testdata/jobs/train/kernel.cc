#include "kernel.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <memory>

static std::string demangled(const std::string &name) {
  if (!name.starts_with("_Z"))
    return name;
  std::unique_ptr<char, decltype(&free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  return text ? text.get() : name;
}

Kernel Kernel::registered(const void *stub, dim3 grid, dim3 block, uint32_t microseconds,
                          const char *name) {
  if (!name) {
    Dl_info symbol;
    if (!dladdr(stub, &symbol) || symbol.dli_saddr != stub)
      die("a host stub is neither exported nor named");
    name = symbol.dli_sname;
  }
  using Register = void(void **, const void *, const char *, const char *);
  Api<Register>(Library::runtime, "__cudaRegisterFunction").function(nullptr, stub, name, name);
  return {name, "stub", grid, block, microseconds, stub};
}

Fields Kernel::launching(cudaStream_t stream) const {
  return on_stream("kernel", stream)
      .add("mangled", name)
      .add("name", demangled(name))
      .add("naming", naming)
      .add("grid", grid)
      .add("block", block);
}

void Kernel::launch(cudaStream_t stream, bool per_thread) const {
  call(RUNTIME(cudaLaunchKernel).per_thread(per_thread), launching(stream), stub, grid, block,
       Parameters(*this).list, 0, stream);
}
