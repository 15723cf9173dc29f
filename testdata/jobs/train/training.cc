// A small transformer trained with the calls that PyTorch's DistributedDataParallel makes.
#include "communicator.h"
#include "host_stubs.h"
#include "kernel.h"
#include "nvtx.h"
#include "watchdog.h"
#include "workload.h"

namespace {

struct Model {
  using Half = c10::BFloat16;
  using Attention = flash::Traits<128, 128, 64, Half>;
  using ForwardGemm = cutlass::cutlass_80_tensorop_bf16_s16816gemm_256x128_64x3_tn_align8;
  using BackwardGemm = cutlass::cutlass_80_tensorop_bf16_s16816gemm_128x256_64x3_nt_align8;

  template <class Functor> static Kernel elementwise(uint32_t microseconds) {
    return Kernel::from_stub(at::native::vectorized_elementwise_kernel<4, Functor>, 16384, 128,
                             microseconds);
  }

  static constexpr int layers = 4;
  static constexpr size_t parameters_per_layer = 12 << 20;

  Kernel embedding = Kernel::from_stub(at::native::embedding_kernel<Half, long>, 864, 128, 200);
  std::vector<Kernel> layer_forward{
      Kernel::from_stub(at::native::vectorized_layer_norm_kernel<Half, float>, 8192, {32, 4}, 100),
      Kernel::from_stub(flash::flash_fwd_kernel<Attention, true>, {16, 4, 8}, 128, 550),
      Kernel::from_stub(cutlass::Kernel2<ForwardGemm>, {256, 4}, 256, 850),
      elementwise<at::native::GeluFunctor<Half>>(120),
  };
  Kernel loss = Kernel::from_stub(at::native::cunn_SoftMaxForward<8, Half>, 8192, 1024, 500);
  std::vector<Kernel> layer_backward{
      elementwise<at::native::GeluBackwardFunctor<Half>>(160),
      Kernel::from_stub(cutlass::Kernel2<BackwardGemm>, {128, 8}, 256, 1650),
      Kernel::from_stub(flash::flash_bwd_kernel<Attention, true>, {16, 4, 8}, 256, 1250),
      Kernel::from_stub(at::native::layer_norm_grad_input_kernel<Half, float>, 8192, 128, 180),
      elementwise<at::native::CUDAFunctor_add<Half>>(100),
  };
  Kernel adam = Kernel::from_stub(
      at::native::multi_tensor_apply_kernel<at::native::FusedAdamMathFunctor<float, 4>>, 320, 512,
      900);
};

class Training : public Workload {
public:
  void step() override {
    Range range("step");
    load_batch();
    forward();
    backward();
    optimize();
    read_loss();
  }

  void go_quiet() override { watchdog_.wait_until_idle(); }

private:
  static constexpr size_t batch_bytes = 8 << 20;
  static constexpr size_t activation_bytes = 96 << 20;
  static constexpr cudaStream_t compute_stream = nullptr;

  // The sleep stands for the framework's own time between two launches.
  static void run(const Kernel &kernel) {
    sleep_us(150);
    kernel.launch(compute_stream);
  }

  void load_batch() {
    sleep_us(1000);
    copy_async(device_batch_, host_batch_, batch_bytes, cudaMemcpyHostToDevice, compute_stream);
  }

  void forward() {
    Range range("forward");
    run(model_.embedding);
    for (int layer = 0; layer < Model::layers; layer++) {
      activations_.push_back(allocate_activations());
      for (const Kernel &kernel : model_.layer_forward)
        run(kernel);
    }
    run(model_.loss);
  }

  void backward() {
    Range range("backward");
    autograd_.start([this] {
      std::vector<cudaEvent_t> reduced;
      for (int layer = 0; layer < Model::layers; layer++) {
        for (const Kernel &kernel : model_.layer_backward)
          run(kernel);
        reduced.push_back(reduce_bucket());
        free_activations(activations_.back());
        activations_.pop_back();
      }
      for (cudaEvent_t event : reduced) {
        make_wait(compute_stream, event);
        watchdog_.watch(event);
      }
    });
    autograd_.wait();
  }

  // Returns the event that marks the all-reduce's end. The host never waits for it.
  cudaEvent_t reduce_bucket() {
    record(gradients_ready_, compute_stream);
    make_wait(nccl_stream_, gradients_ready_);
    world_.all_reduce({Model::parameters_per_layer, ncclBfloat16, nccl_stream_});
    cudaEvent_t reduced = create_event();
    record(reduced, nccl_stream_);
    return reduced;
  }

  void optimize() {
    Range range("optimizer");
    run(model_.adam);
    run(model_.adam);
    clear_async(device_batch_, batch_bytes, compute_stream);
  }

  void read_loss() {
    float loss;
    copy_async(&loss, device_batch_, sizeof loss, cudaMemcpyDeviceToHost, compute_stream);
    synchronize(compute_stream);
  }

  static void *allocate_activations() {
    void *address;
    call_for({"address", &address}, RUNTIME(cudaMallocAsync),
             allocating("alloc", "device", activation_bytes), &address, activation_bytes,
             compute_stream);
    return address;
  }

  static void free_activations(void *address) {
    call(RUNTIME(cudaFreeAsync),
         allocating("free", "device", activation_bytes).handle("address", address), address,
         compute_stream);
  }

  Model model_;
  Communicator world_{"world", "data_parallel"};
  cudaStream_t nccl_stream_ = create_stream();
  cudaEvent_t gradients_ready_ = create_event();
  void *host_batch_ = allocate_pinned(batch_bytes);
  void *device_batch_ = allocate_device(batch_bytes);
  std::vector<void *> activations_;
  Worker autograd_{"pt_autograd_0"};
  Watchdog watchdog_;
};

} // namespace

std::unique_ptr<Workload> make_training_workload() { return std::make_unique<Training>(); }
