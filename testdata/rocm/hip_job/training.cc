// A loop like a small model's training, with a replica on each GPU. In its stormy form, the middle
// step of every five finds its data gone from the first GPU.
#include "calls.h"

#include <cstring>

namespace {

class Replica {
public:
  explicit Replica(int gpu) : gpu_(gpu) {
    use_gpu(gpu);
    compute_ = create_stream();
    input_ = create_stream();
    loaded_ = create_event();
    updated_ = create_event();
    batch_on_host_ = static_cast<char *>(allocate_host(batch_bytes));
    output_on_host_ = static_cast<char *>(allocate_host(output_bytes));
    batch_ = allocate_device(batch_bytes);
  }

  void begin_step(bool in_storm) {
    use_gpu(gpu_);
    activations_ = allocate_device(activation_bytes);
    memset(batch_on_host_, 1 + current_step % 100, batch_bytes);
    copy_async(batch_, batch_on_host_, batch_bytes, hipMemcpyHostToDevice, input_);
    record_event(loaded_, input_);
    make_stream_wait(compute_, loaded_);
    launch(kernels().embedding, work_of(300), compute_, 32, 256);
    for (int layer = 0; layer < layers; layer++) {
      launch(kernels().attention, in_storm ? faulting(layer) : work_of(1200), compute_,
             dim3(16, 8, 2), dim3(64, 4));
      launch(kernels().layer_norm, work_of(200), compute_, 128, 256);
    }
    copy_async(activations_, batch_, batch_bytes, hipMemcpyDeviceToDevice, compute_);
    for (int layer = 0; layer < layers; layer++)
      launch(kernels().backward, work_of(1500), compute_, dim3(64, 2), dim3(32, 4, 2));
    launch(kernels().adam_update, work_of(600), compute_, 512, 128);
    record_event(updated_, compute_);
  }

  void end_step() {
    use_gpu(gpu_);
    wait_for(updated_);
    wait_for(compute_);
    copy(output_on_host_, batch_, output_bytes, hipMemcpyDeviceToHost);
    if (memcmp(output_on_host_, batch_on_host_, output_bytes) != 0)
      die("the batch came back changed");
    wait_for_gpu();
    free_device(activations_);
  }

private:
  // Each layer faults on blocks of its own, and the last is evicted too.
  static Work faulting(int layer) {
    constexpr uint64_t managed_memory = 0x7e0000000000, bytes_per_layer = 32 << 20;
    Work work = work_of(1200);
    work.faults = 16;
    work.address = managed_memory + layer * bytes_per_layer;
    work.eviction_us = layer == layers - 1 ? 12'000 : 0;
    return work;
  }

  static constexpr int layers = 4;
  static constexpr size_t batch_bytes = 4 << 20, output_bytes = 2 << 20, activation_bytes = 8 << 20;

  int gpu_;
  hipStream_t compute_, input_;
  hipEvent_t loaded_, updated_;
  char *batch_on_host_, *output_on_host_;
  void *batch_, *activations_;
};

template <bool stormy> class Loop : public Workload {
  void step(bool warming_up) override {
    replicas_[0].begin_step(stormy && !warming_up && steps_after_gate_++ % 5 == 2);
    replicas_[1].begin_step(false);
    for (Replica &replica : replicas_)
      replica.end_step();
  }

  Replica replicas_[gpu_count] = {Replica(0), Replica(1)};
  int steps_after_gate_ = 0;
};

using Training = Loop<false>;
using Storm = Loop<true>;

WORKLOAD("train", Training);
WORKLOAD("storm", Storm);

} // namespace
