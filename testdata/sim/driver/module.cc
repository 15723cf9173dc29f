// Modules and libraries hold no code: a look-up finds whatever name it asks for.
#include "../common/machine.h"
#include "entry.h"
#include "kernel.h"

#include <map>

struct CUmod_st {
  CUfunction find(const std::string &name) {
    std::lock_guard lock(mutex);
    return &functions.try_emplace(name, CUfunc_st{name}).first->second;
  }

  std::mutex mutex;
  std::map<std::string, CUfunc_st> functions;
};

// A library's kernel and the function made from it are different handles.
struct CUlib_st {
  CUmod_st kernels;
};

ENTRY cuModuleLoadData(CUmodule *module, const void *) {
  *module = new CUmod_st;
  return CUDA_SUCCESS;
}

ENTRY cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  *function = module->find(name);
  return CUDA_SUCCESS;
}

ENTRY cuLibraryLoadData(CUlibrary *library, const void *, CUjit_option *, void **, unsigned,
                        CUlibraryOption *, void **, unsigned) {
  *library = new CUlib_st;
  return CUDA_SUCCESS;
}

ENTRY cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  *kernel = reinterpret_cast<CUkernel>(library->kernels.find(name));
  return CUDA_SUCCESS;
}

ENTRY cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  static auto &loaded = *new CUmod_st;
  *function = loaded.find(reinterpret_cast<CUfunction>(kernel)->name);
  return CUDA_SUCCESS;
}

ENTRY cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction) {
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    *value = 1024;
    break;
  case CU_FUNC_ATTRIBUTE_PTX_VERSION:
  case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
    *value = 10 * machine::compute_major + machine::compute_minor;
    break;
  default:
    *value = 0;
  }
  return CUDA_SUCCESS;
}

ENTRY cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction, int threads,
                                                           size_t, unsigned) {
  if (threads <= 0)
    return CUDA_ERROR_INVALID_VALUE;
  *blocks = machine::threads_per_multiprocessor / threads;
  return CUDA_SUCCESS;
}

ENTRY cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }
