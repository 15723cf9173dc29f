#include "queue.h"

#include <algorithm>

Queue::Queue(int gpu, uint32_t packets, bool profiled) : gpu_(gpu), agent_(hsa_system().gpus[gpu]) {
  current_gpu = gpu;
  Record record = CALL("queue_create", hsa_queue_create, agent_.handle, packets,
                       HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue_);
  record.add("queue", queue_->id).address("address", queue_).log();
  if (profiled)
    CHECK(hsa_amd_profiling_set_profiler_enabled, queue_, true);
}

Queue::~Queue() {
  current_gpu = gpu_;
  uint64_t id = queue_->id;
  CALL("queue_destroy", hsa_queue_destroy, queue_)
      .add("queue", id)
      .address("address", queue_)
      .log();
  CHECK(hsa_signal_destroy, drained_);
}

uint64_t Queue::reserve(uint64_t count) {
  uint64_t first = hsa_queue_add_write_index_relaxed(queue_, count);
  if (first + count > queue_->size)
    wait_until_consumed(first + count - 1 - queue_->size);
  return first;
}

// The header comes last, since the firmware may take the packet as soon as that is valid.
template <class Packet> void Queue::publish(uint64_t index, Packet packet, hsa_packet_type_t type) {
  Packet &slot = static_cast<Packet *>(queue_->base_address)[index % queue_->size];
  packet.header = HSA_PACKET_TYPE_INVALID;
  slot = packet;
  __atomic_store_n(&slot.header, type | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
}

void Queue::write_kernel(uint64_t index, uint32_t microseconds, hsa_signal_t completion) {
  const LoadedKernel &kernel = agent_.kernels[index % agent_.kernels.size()];
  uint32_t groups = 1 + index % 1009, height = 1 + index % 3;
  hsa_kernel_dispatch_packet_t packet{};
  packet.setup = 3; // dimensions
  packet.workgroup_size_x = 32;
  packet.workgroup_size_y = height;
  packet.workgroup_size_z = 2;
  packet.grid_size_x = 32 * groups - index % 2; // HSA allows a last workgroup that is not full
  packet.grid_size_y = height * 5;
  packet.grid_size_z = 2;
  packet.private_segment_size = index % 4 * 16;
  packet.group_segment_size = index % 5 * 1024;
  packet.kernel_object = kernel.object;
  packet.kernarg_address = arguments_for(microseconds);
  packet.completion_signal = completion;
  current_gpu = gpu_;
  auto write = [&] { publish(index, packet, HSA_PACKET_TYPE_KERNEL_DISPATCH); };
  Record record = timed_action("kernel", "", write);
  record.add("queue", queue_->id).add("index", index).add("symbol", kernel.symbol);
  record.add("name", kernel.symbol).add("grid", groups, 5, 1).add("block", 32, height, 2).log();
}

void Queue::write_barrier(uint64_t index, hsa_packet_type_t type,
                          std::vector<hsa_signal_t> dependencies, hsa_signal_t completion) {
  hsa_barrier_and_packet_t packet{}; // a barrier-OR has the same fields
  std::ranges::copy(dependencies, packet.dep_signal);
  packet.completion_signal = completion;
  publish(index, packet, type);
}

void Queue::ring(uint64_t index) {
  current_gpu = gpu_;
  auto store = [&] { hsa_signal_store_screlease(queue_->doorbell_signal, index); };
  timed_action("doorbell", "hsa_signal_store_screlease", store)
      .add("queue", queue_->id)
      .add("index", index)
      .log();
}

void Queue::dispatch(uint32_t microseconds, hsa_signal_t completion) {
  uint64_t index = reserve();
  write_kernel(index, microseconds, completion);
  ring(index);
}

void Queue::wait_until_consumed(uint64_t index) {
  while (hsa_queue_load_read_index_scacquire(queue_) <= index)
    sleep_us(200);
}

void Queue::drain() {
  hsa_signal_store_relaxed(drained_, 1);
  uint64_t index = reserve();
  write_barrier(index, HSA_PACKET_TYPE_BARRIER_AND, {}, drained_);
  ring(index);
  wait_for_zero(drained_);
}

void Queue::log_times(hsa_signal_t completion) {
  current_gpu = gpu_;
  hsa_amd_profiling_dispatch_time_t time;
  Record record =
      CALL("times", hsa_amd_profiling_get_dispatch_time, agent_.handle, completion, &time);
  record.add("signal", completion.handle).add("start_ns", time.start).add("end_ns", time.end).log();
}
