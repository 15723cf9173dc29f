#include "libraries.h"

#include "../../sim/common/process.h"

#include <dlfcn.h>

namespace {

void *load(const std::string &path) {
  void *library = dlopen(path.c_str(), RTLD_NOW);
  if (!library)
    die(dlerror());
  return library;
}

void *load_nccl() {
  void *nccl = load(text_setting("JOB_NCCL"));
  void *redirect = dlsym(load("libsim-runtime.so"), "redirect_static_runtime");
  reinterpret_cast<void (*)(void *)>(redirect)(nccl);
  return nccl;
}

void *handle_of(Library library) {
  switch (library) {
  case Library::driver:
    static void *const driver = load("libcuda.so.1");
    return driver;
  case Library::runtime:
    static void *const runtime = load("libcudart.so.12");
    return runtime;
  case Library::nvtx:
    static void *const nvtx = load("libnvToolsExt.so.1");
    return nvtx;
  default:
    static void *const nccl = load_nccl();
    return nccl;
  }
}

} // namespace

void *find_symbol(Library library, const std::string &name) {
  return dlsym(handle_of(library), name.c_str());
}

void *require_symbol(Library library, const std::string &name) {
  void *symbol = find_symbol(library, name);
  if (!symbol)
    die("no library exports " + name);
  return symbol;
}

const SimulatorControl &simulator() {
  static const void *const table = [] {
    const void *found;
    if (DRIVER(cuGetExportTable).function(&found, &simulator_control_id) != CUDA_SUCCESS)
      die("libcuda.so.1 is not the simulator");
    return found;
  }();
  return *static_cast<const SimulatorControl *>(table);
}
