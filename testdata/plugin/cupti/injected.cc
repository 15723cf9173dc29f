// A CUPTI client that the driver loads. It prints each record, with the call that it came from.
#include <cstdio>
#include <cstdlib>
#include <cupti_activity.h>
#include <map>
#include <mutex>
#include <thread>
#include <unistd.h>

namespace {

std::mutex mutex;
std::map<uint32_t, const char *> call_names;

void on_call(void *, CUpti_CallbackDomain, CUpti_CallbackId id, const void *opaque) {
  auto *call = static_cast<const CUpti_CallbackData *>(opaque);
  std::lock_guard lock(mutex);
  if (call->callbackSite == CUPTI_API_ENTER)
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &call_names[call->correlationId]);
}

// Small, so that many fill up.
void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
  *size = 1024;
  *buffer = static_cast<uint8_t *>(malloc(*size));
  *most_records = 0;
}

template <class Layout> void print(const char *kind, const CUpti_Activity *activity) {
  auto *record = reinterpret_cast<const Layout *>(activity);
  uint64_t size;
  if constexpr (requires { record->bytes; })
    size = record->bytes;
  else
    size = record->gridX;
  std::lock_guard lock(mutex);
  dprintf(STDOUT_FILENO, "record %s %lu %lu %lu %u %u %lu from %s\n", kind, size, record->start,
          record->end, record->streamId, record->correlationId, record->graphNodeId,
          call_names[record->correlationId]);
}

void read_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t valid) {
  CUpti_Activity *record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS)
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      print<CUpti_ActivityKernel9>("kernel", record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
      print<CUpti_ActivityMemcpy6>("copy", record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
      print<CUpti_ActivityMemcpyPtoP4>("peer_copy", record);
    else
      print<CUpti_ActivityMemset4>("memset", record);
  free(buffer);
}

} // namespace

extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle subscriber;
  if (cuptiSubscribe(&subscriber, on_call, nullptr) != CUPTI_SUCCESS)
    return 0;
  cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
  cuptiActivityRegisterCallbacks(lend_buffer, read_buffer);
  for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                    CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET})
    cuptiActivityEnable(kind);
  std::thread([] {
    for (;; usleep(5000))
      cuptiActivityFlushAll(0);
  }).detach();
  return 1;
}
