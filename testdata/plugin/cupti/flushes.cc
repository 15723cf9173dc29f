// Starts CUPTI while a stream is held up, and prints what each kind of flush delivers.
#include <cstdio>
#include <cstdlib>
#include <cupti_activity.h>
#include <semaphore>

namespace {

std::binary_semaphore released(0);
bool has_memory = true;

void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
  *size = 1 << 16;
  *buffer = has_memory ? static_cast<uint8_t *>(malloc(*size)) : nullptr;
  *most_records = 0;
}

void read_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t valid) {
  CUpti_Activity *record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS) {
    auto *kernel = reinterpret_cast<CUpti_ActivityKernel9 *>(record);
    printf(" %s%s", kernel->name, kernel->end ? "" : "(unfinished)");
  }
  free(buffer);
}

void launch(const char *name) {
  CUmodule module;
  CUfunction function;
  cuModuleLoadData(&module, "");
  cuModuleGetFunction(&function, module, name);
  cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
}

void hold() {
  cuLaunchHostFunc(nullptr, [](void *) { released.acquire(); }, nullptr);
}

void release() {
  released.release();
  cuCtxSynchronize();
}

void flush(const char *when, uint32_t flags = 0) {
  printf("%s:", when);
  cuptiActivityFlushAll(flags);
  size_t dropped;
  cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  puts(dropped ? " some dropped" : "");
}

} // namespace

int main() {
  int devices;
  printf("before cuInit: %d\n", cuDeviceGetCount(&devices));
  cuInit(0);
  hold();
  launch("early");
  cuptiActivityRegisterCallbacks(lend_buffer, read_buffer);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  launch("first");
  flush("held");
  release();
  flush("released");

  launch("second");
  cuCtxSynchronize();
  hold();
  launch("third");
  flush("held again");
  flush("forced", CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  release();
  has_memory = false;
  launch("homeless");
  flush("no memory");

  has_memory = true;
  cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  launch("late");
  cuCtxSynchronize();
  flush("disabled");
}
