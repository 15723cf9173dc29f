// A compute queue. Its packets run one after another, whatever their barrier bits say.
#include "events.h"
#include "kernel.h"
#include "queue.h"

#include <algorithm>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

namespace {

// The completion signal is in the same place in all of them.
union Packet {
  hsa_amd_vendor_packet_header_t vendor;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t barrier_value;

  int type() const { return vendor.header & 0xff; }

  bool is_kernel() const { return type() == HSA_PACKET_TYPE_KERNEL_DISPATCH; }

  bool is_barrier_value() const {
    return type() == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
           vendor.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE;
  }

  const char *type_name() const {
    switch (type()) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
      return "kernel";
    case HSA_PACKET_TYPE_BARRIER_AND:
      return "barrier_and";
    case HSA_PACKET_TYPE_BARRIER_OR:
      return "barrier_or";
    default:
      return is_barrier_value() ? "barrier_value" : "vendor";
    }
  }
};

int64_t value_of(hsa_signal_t signal) {
  return load_acquire(&gpu_view<amd_signal_t>(signal.handle)->value);
}

bool is_satisfied(const hsa_amd_barrier_value_packet_t &barrier) {
  if (!barrier.signal.handle)
    return true;
  int64_t value = value_of(barrier.signal) & barrier.mask;
  switch (barrier.cond) {
  case HSA_SIGNAL_CONDITION_EQ:
    return value == barrier.value;
  case HSA_SIGNAL_CONDITION_NE:
    return value != barrier.value;
  case HSA_SIGNAL_CONDITION_LT:
    return value < barrier.value;
  default:
    return value >= barrier.value;
  }
}

// Other vendor packets hold PM4 commands, such as cache flushes, which change nothing here.
bool dependencies_are_met(const Packet &packet) {
  auto pending = [](hsa_signal_t signal) { return signal.handle && value_of(signal) != 0; };
  auto fired = [](hsa_signal_t signal) { return signal.handle && value_of(signal) == 0; };
  switch (packet.type()) {
  case HSA_PACKET_TYPE_BARRIER_AND:
    return std::ranges::none_of(packet.barrier.dep_signal, pending);
  case HSA_PACKET_TYPE_BARRIER_OR:
    return std::ranges::any_of(packet.barrier.dep_signal, fired);
  default:
    return !packet.is_barrier_value() || is_satisfied(packet.barrier_value);
  }
}

class AqlQueue : public Queue {
public:
  using Queue::Queue;

  // Doorbell values can go backwards, and need not name a batch's last packet.
  void ring(uint64_t) override { announced_ = load_acquire(write_index_); }

  bool advance() override { return running_ ? finish() : begin(); }

  int64_t due() const override { return kernel_ ? kernel_->due() : never; }

private:
  Packet &slot() const { return *reinterpret_cast<Packet *>(ring_ + index_ * 64 % ring_bytes_); }

  const amd_queue_t &descriptor() const {
    return *reinterpret_cast<amd_queue_t *>(reinterpret_cast<char *>(read_index_) -
                                            offsetof(amd_queue_t, read_dispatch_id));
  }

  bool begin() {
    if (index_ >= announced_ ||
        (load_acquire(&slot().vendor.header) & 0xff) == HSA_PACKET_TYPE_INVALID)
      return false;
    packet_ = slot();
    running_ = true;
    start_ = boot_ns();
    if (packet_.is_kernel())
      kernel_.emplace(gpu, packet_.dispatch, start_);
    if (consumes_at_start_)
      consume();
    return true;
  }

  bool finish() {
    if (kernel_ ? !kernel_->run() : !dependencies_are_met(packet_))
      return false;
    int64_t end = boot_ns();
    uint64_t handle = packet_.dispatch.completion_signal.handle;
    auto *signal = handle ? gpu_view<amd_signal_t>(handle) : nullptr;
    bool stamped = signal && descriptor().queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
    if (stamped) {
      signal->start_ts = gpu.ticks(start_);
      signal->end_ts = gpu.ticks(end);
    }
    if (!consumes_at_start_)
      consume();
    if (Record::wanted())
      log(end, stamped);
    if (signal)
      complete(*signal);
    kernel_.reset();
    running_ = false;
    index_++;
    return true;
  }

  void consume() {
    store_release(&slot().vendor.header, HSA_PACKET_TYPE_INVALID);
    store_release(read_index_, index_ + 1);
  }

  // The job may destroy the signal as soon as its value has changed.
  static void complete(amd_signal_t &signal) {
    uint32_t event = signal.event_mailbox_ptr ? signal.event_id : 0;
    __atomic_fetch_sub(&signal.value, 1, __ATOMIC_RELEASE);
    if (event)
      interrupt(event);
  }

  void log(int64_t end, bool stamped) const {
    Record record("packet");
    record.add("gpu", gpu.index).add("queue", descriptor().hsa_queue.id).add("index", index_);
    record.add("type", packet_.type_name()).add("start_ns", start_).add("end_ns", end);
    record.add("start_ticks", gpu.ticks(start_)).add("end_ticks", gpu.ticks(end));
    record.add("signal", packet_.dispatch.completion_signal.handle).flag("stamped", stamped);
    if (kernel_)
      kernel_->describe(record);
    record.log();
  }

  const bool consumes_at_start_ = number_setting("KFD_READ_INDEX_AT_START");
  uint64_t index_ = 0, announced_ = 0;
  bool running_ = false;
  Packet packet_;
  int64_t start_;
  std::optional<Kernel> kernel_;
};

} // namespace

Queue *new_aql_queue(const Gpu &gpu, const kfd_ioctl_create_queue_args &request) {
  return new AqlQueue(gpu, request);
}
