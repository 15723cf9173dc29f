// cuInit, which is also where a tool named in the environment gets in.
#include "init.h"

#include "entry.h"

#include <cstdlib>
#include <dlfcn.h>
#include <mutex>
#include <utility>

static std::atomic<bool> initialized;

// A library that is missing, or that fails, does not stop the job.
static void load_injection() {
  const char *path = getenv("CUDA_INJECTION64_PATH");
  void *library = path && *path ? dlopen(path, RTLD_NOW) : nullptr;
  if (void *initialize = library ? dlsym(library, "InitializeInjection") : nullptr)
    reinterpret_cast<int (*)()>(initialize)();
}

bool is_initialized() { return initialized; }

ENTRY cuInit(unsigned flags) {
  static std::recursive_mutex mutex; // the injected library may call this too
  static bool injected;
  if (flags != 0)
    return CUDA_ERROR_INVALID_VALUE;
  std::lock_guard lock(mutex);
  if (!std::exchange(injected, true))
    load_injection();
  initialized = true;
  return CUDA_SUCCESS;
}
