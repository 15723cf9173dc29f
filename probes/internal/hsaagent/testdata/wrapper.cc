// A tool for HSA_TOOLS_LIB that wraps every queue, as AMD's profilers do.
#include <cstdio>
#include <hsa/hsa_api_trace.h>

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  table->core_->hsa_queue_create_fn = table->amd_ext_->hsa_amd_queue_intercept_create_fn;
  std::puts("wrapping");
  return true;
}
