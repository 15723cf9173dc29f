// A tool that ROCr loads, and that hooks it as AMD's profilers do: it replaces the doorbell's entry
// in the table of functions, and gives the job queues that pass each packet through the tool.
#include <cstdio>
#include <cstdlib>

#define AMD_INTERNAL_BUILD // or the header looks for its neighbours in another folder
#include <hsa/hsa_api_trace.h>

namespace {

CoreApiTable core;
AmdExtTable amd;

void store(hsa_signal_t signal, hsa_signal_value_t value) {
  core.hsa_signal_store_screlease_fn(signal, value);
}

void pass_on(const void *packets, uint64_t count, uint64_t, void *,
             hsa_amd_queue_intercept_packet_writer write) {
  write(packets, count);
}

hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                          void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                          uint32_t scratch, uint32_t lds, hsa_queue_t **queue) {
  hsa_status_t status =
      amd.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, scratch, lds, queue);
  if (status != HSA_STATUS_SUCCESS)
    return status;
  if (FILE *log = fopen(getenv("HOOKING_TOOL_LOG"), "w"))
    fclose(log);
  return amd.hsa_amd_queue_intercept_register_fn(*queue, pass_on, nullptr);
}

} // namespace

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  core = *table->core_;
  amd = *table->amd_ext_;
  table->core_->hsa_signal_store_screlease_fn = store;
  table->core_->hsa_queue_create_fn = create_queue;
  return true;
}
