#include "records.h"

#include <atomic>

// With default visibility these are reached through the GOT.
void *activity_argument;
std::atomic<ActivityCallback> activity_callback;

static const char *kernels[64];
static uint64_t kernel_count;

bool InitActivityCallback(void *callback, void *argument) {
  activity_argument = argument;
  activity_callback.store(reinterpret_cast<ActivityCallback>(callback), std::memory_order_release);
  return true;
}

void stand_in_deliver(Activity *record) {
  activity_callback.load(std::memory_order_acquire)(record->op, record, activity_argument);
}

uint64_t stand_in_add_kernel(const char *name) {
  kernels[kernel_count] = name;
  return kernel_count++;
}

int rocprofiler_query_kernel_info(int, uint64_t kernel, const char **name) {
  if (kernel >= kernel_count)
    return -11;
  *name = kernels[kernel];
  return 0;
}

int rocprofiler_next_record(const Header *record, const Header **next, uint64_t, uint64_t) {
  size_t size = record->variant == Header::TRACER   ? sizeof(TracerRecord)
                : record->variant == Header::SAMPLE ? sizeof(SampleRecord)
                                                    : sizeof(DispatchRecord);
  *next = reinterpret_cast<const Header *>(reinterpret_cast<const char *>(record) + size);
  return 0;
}

#if ROCM_VERSION >= 507
extern "C" __attribute__((visibility("default"))) int
rocprofiler_query_tracer_operation_name(uint32_t domain, uint32_t, const char **name) {
  *name = domain == HIP_API ? "call" : "work";
  return 0;
}
#endif
