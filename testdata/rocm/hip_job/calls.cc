#include "calls.h"

#include <dlfcn.h>

namespace {

void log_copy(Record record, void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
  constexpr const char *directions[] = {"HtoH", "HtoD", "DtoH", "DtoD"};
  record.address("destination", to).address("source", from).add("bytes", bytes);
  record.add("direction", directions[kind]).log();
}

struct KernelName {
  std::string symbol, name;
};

const KernelName &name_of(const void *kernel) {
  static thread_local std::map<const void *, KernelName> known;
  auto [entry, is_new] = known.try_emplace(kernel);
  if (Dl_info found; is_new) {
    if (!dladdr(kernel, &found) || !found.dli_sname)
      die("a kernel has no symbol");
    entry->second = {found.dli_sname, demangled(found.dli_sname)};
  }
  return entry->second;
}

} // namespace

void use_gpu(int gpu) {
  CHECK(hipSetDevice, gpu);
  current_gpu = gpu;
}

void *allocate_device(size_t bytes) {
  void *address;
  Record record = CALL("alloc", hipMalloc, &address, bytes);
  record.address("address", address).add("bytes", bytes).add("memory", "device").log();
  return address;
}

void *allocate_host(size_t bytes) {
  void *address;
  Record record = CALL("alloc", hipHostMalloc, &address, bytes, 0);
  record.address("address", address).add("bytes", bytes).add("memory", "host").log();
  return address;
}

void free_device(void *address) {
  CALL("free", hipFree, address).address("address", address).add("memory", "device").log();
}

void copy(void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
  log_copy(CALL("copy", hipMemcpy, to, from, bytes, kind), to, from, bytes, kind);
}

void copy_async(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  log_copy(CALL("copy", hipMemcpyAsync, to, from, bytes, kind, stream).address("stream", stream),
           to, from, bytes, kind);
}

hipStream_t create_stream() {
  hipStream_t stream;
  Record record = CALL("other", hipStreamCreate, &stream);
  record.address("stream", stream).log();
  return stream;
}

hipEvent_t create_event() {
  hipEvent_t event;
  CHECK(hipEventCreate, &event);
  return event;
}

void record_event(hipEvent_t event, hipStream_t stream) {
  Record record = CALL("event_record", hipEventRecord, event, stream);
  record.address("event", event).address("stream", stream).log();
}

void make_stream_wait(hipStream_t stream, hipEvent_t event) {
  Record record = CALL("stream_wait", hipStreamWaitEvent, stream, event, 0);
  record.address("event", event).address("stream", stream).log();
}

void wait_for(hipStream_t stream) {
  CALL("wait", hipStreamSynchronize, stream).address("stream", stream).log();
}

void wait_for(hipEvent_t event) {
  CALL("wait", hipEventSynchronize, event).address("event", event).log();
}

void wait_for_gpu() { CALL("wait", hipDeviceSynchronize).log(); }

void launch(const void *kernel, Work work, hipStream_t stream, dim3 grid, dim3 block) {
  float *data = nullptr;
  void *arguments[] = {&work, &data};
  Record record = CALL("kernel", hipLaunchKernel, kernel, grid, block, arguments, 0, stream);
  const KernelName &names = name_of(kernel);
  record.add("symbol", names.symbol).add("name", names.name).address("stream", stream);
  record.add("grid", grid.x, grid.y, grid.z).add("block", block.x, block.y, block.z).log();
}

void launch_numbered(long number, hipStream_t stream, uint32_t grid_y) {
  const void *cycle[] = {kernels().embedding, kernels().attention, kernels().layer_norm,
                         kernels().backward, kernels().adam_update};
  launch(cycle[number % std::size(cycle)], work_of(kernel_us()), stream,
         dim3(1 + number % 1009, grid_y));
}
