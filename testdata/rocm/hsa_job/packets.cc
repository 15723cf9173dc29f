// The ways of ringing a doorbell that HIP's releases and its threads produce, and all kinds of
// packet.
#include "queue.h"

namespace {

constexpr uint32_t short_us = 100;

uint64_t write_batch(Queue &queue, uint64_t count) {
  uint64_t first = queue.reserve(count);
  for (uint64_t index = first; index < first + count; index++)
    queue.write_kernel(index, short_us);
  return first;
}

void ring_with_last_index(Queue &queue, uint64_t count) {
  queue.ring(write_batch(queue, count) + count - 1);
}

void ring_with_first_index(Queue &queue, uint64_t count) { queue.ring(write_batch(queue, count)); }

// All is reserved at once, and then written and rung in parts.
void ring_in_parts(Queue &queue, uint64_t parts, uint64_t count) {
  uint64_t first = queue.reserve(parts * count);
  for (uint64_t index = first; index < first + parts * count; index++) {
    queue.write_kernel(index, short_us);
    if ((index - first + 1) % count == 0)
      queue.ring(index);
  }
}

// As when a thread overtakes another: the earlier packet is still unwritten at the first doorbell.
void ring_backwards(Queue &queue) {
  uint64_t first = queue.reserve(2);
  for (uint64_t index : {first + 1, first}) {
    queue.write_kernel(index, short_us);
    queue.ring(index);
  }
}

// The second packet runs on the strength of the first one's doorbell, before its own.
void ring_when_consumed(Queue &queue) {
  uint64_t first = queue.reserve(2);
  queue.write_kernel(first, short_us);
  queue.ring(first);
  queue.write_kernel(first + 1, short_us);
  queue.wait_until_consumed(first + 1);
  queue.ring(first + 1);
}

class Packets : public Workload {
  void step(bool) override {
    for (Queue &queue : queues_) {
      ring_with_last_index(queue, 256);
      queue.drain();
      ring_with_first_index(queue, 100);
      queue.drain();
      ring_in_parts(queue, 3, 20);
      ring_backwards(queue);
      ring_when_consumed(queue);
      reuse_a_signal(queue);
    }
    wait_across_gpus(HSA_PACKET_TYPE_BARRIER_AND, {done_, zero_});
    wait_across_gpus(HSA_PACKET_TYPE_BARRIER_OR, {never_, done_});
  }

  void reuse_a_signal(Queue &queue) {
    for (uint32_t microseconds : {500, 1000, 2000}) {
      hsa_signal_store_relaxed(done_, 1);
      queue.dispatch(microseconds, done_);
      wait_for_zero(done_);
      queue.log_times(done_);
    }
  }

  void wait_across_gpus(hsa_packet_type_t type, std::vector<hsa_signal_t> dependencies) {
    auto &[producer, consumer] = queues_;
    hsa_signal_store_relaxed(done_, 1);
    uint64_t index = consumer.reserve();
    consumer.write_barrier(index, type, dependencies);
    consumer.ring(index);
    consumer.dispatch(short_us);
    producer.dispatch(3000, done_);
    consumer.drain();
  }

  // The rings are small, so that they wrap in every step.
  Queue queues_[2] = {Queue(0, 256, true), Queue(1, 256, true)};
  hsa_signal_t done_ = create_signal(0), zero_ = create_signal(0), never_ = create_signal(1);
};

WORKLOAD("packets", Packets);

} // namespace
