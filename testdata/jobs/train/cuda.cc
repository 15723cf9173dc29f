// The CUDA calls that a tracer should see, from three threads at once, with no NCCL loaded.
#include "driver_calls.h"
#include "host_stubs.h"
#include "nvtx.h"
#include "worker.h"
#include "workload.h"

#include <vector>

// The assembler drops labels that start with .L, so this stub has no symbol at all.
static void stub_without_symbol() asm(".Lstub_without_symbol");

[[gnu::noipa]] static void stub_without_symbol() {}

namespace ops {

// In .symtab but not in .dynsym, like most of PyTorch's.
[[gnu::noipa, gnu::visibility("hidden")]] void local_kernel(float *, int) {}

// CUDA 13's stubs launch by a handle that they ask for once.
HOST_STUB cuda13_kernel(const Kernel &kernel, cudaStream_t stream, bool per_thread) {
  using GetKernel = cudaError_t(cudaKernel_t *, const void *);
  using Launch = cudaError_t(cudaKernel_t, dim3, dim3, void **, size_t, cudaStream_t);
  static cudaKernel_t handle;
  if (!handle)
    call_for({"function", &handle}, Api<GetKernel>(Library::runtime, "__cudaGetKernel"),
             kind("lookup").add("mangled", kernel.name), &handle, kernel.stub);
  call(Api<Launch>(Library::runtime, "__cudaLaunchKernel").per_thread(per_thread),
       kernel.launching(stream)
           .handle("function", handle)
           .add("caller", "ops::cuda13_kernel(Kernel const&, CUstream_st*, bool)"),
       handle, kernel.grid, kernel.block, Parameters(kernel).list, 0, stream);
}

} // namespace ops

namespace {

Kernel named_by(const char *naming, Kernel kernel) {
  kernel.naming = naming;
  return kernel;
}

class CudaCalls : public Workload {
public:
  CudaCalls() {
    looked_up_.push_back(look_up_in_module("triton_poi_fused_add_0", "lookup_before_gate"));
    capture();
  }

  ~CudaCalls() override {
    for (cudaGraphExec_t graph : graphs_)
      destroy_graph(graph);
  }

  void after_gate() override {
    const char *naming = "lookup_after_gate";
    auto [kernel, function] = look_up_in_library("_ZN3jit6reduceIfLi256EEEvPT_i", naming);
    looked_up_.insert(looked_up_.end(),
                      {look_up_in_module("triton_red_fused_softmax_1", naming),
                       look_up_in_module(hostile_name, naming), kernel, function});
    capture();
  }

  void step() override {
    Range range("step");
    uint64_t overlapping = start_range("started");
    mark("marked");
    Worker short_lived("short_lived");
    short_lived.start([this] { use_runtime(); });
    long_lived_.start([this] { use_driver(per_thread_calls_); });
    {
      Range hostile(hostile_name);
      end_range(overlapping);
      use_driver(plain_calls_);
    }
    long_lived_.wait();
    short_lived.wait();
  }

private:
  void use_driver(DriverCalls &calls) {
    Range range("driver");
    calls.allocate_each_way();
    calls.copy_each_way();
    for (const Kernel &kernel : looked_up_)
      calls.launch_each_way(kernel);
    for (cudaGraphExec_t graph : graphs_)
      calls.launch_graph(graph);
    calls.wait_each_way();
  }

  void use_runtime() {
    Range range("runtime");
    constexpr size_t bytes = 1 << 16;
    void *device = allocate_device(bytes);
    copy_async(device, pinned_, bytes, cudaMemcpyHostToDevice, runtime_stream_);
    clear_async(device, bytes / 2, runtime_stream_);
    launch_each_way(runtime_stream_, false);
    launch_each_way(nullptr, true);
    exported_.launch(nullptr);
    exported_.launch(cudaStreamLegacy);
    exported_.launch(cudaStreamPerThread);
    launch_by_symbol();
    call(RUNTIME(cudaMemcpy), copying("DtoH", bytes, nullptr), pinned_, device, bytes,
         cudaMemcpyDeviceToHost);
    call(RUNTIME(cudaDeviceSynchronize), kind("wait"));
    free_device(device, bytes);
  }

  void launch_each_way(cudaStream_t stream, bool per_thread) {
    for (const Kernel *kernel : {&exported_, &local_, &without_symbol_})
      kernel->launch(stream, per_thread);
    ops::cuda13_kernel(by_handle_, stream, per_thread);

    Parameters parameters(exported_);
    cudaLaunchConfig_t config{exported_.grid, exported_.block, 0, stream, nullptr, 0};
    call(RUNTIME(cudaLaunchKernelExC).per_thread(per_thread), exported_.launching(stream), &config,
         exported_.stub, parameters.list);
    call(RUNTIME(cudaLaunchCooperativeKernel).per_thread(per_thread), exported_.launching(stream),
         exported_.stub, exported_.grid, exported_.block, parameters.list, 0, stream);
    for (cudaGraphExec_t graph : graphs_)
      launch_graph(graph, stream, per_thread);
  }

  // As NCCL does it: from the stub to the driver's handle, and then straight to the driver.
  void launch_by_symbol() {
    Kernel kernel = named_by("func_by_symbol", by_symbol_);
    call_for({"function", &kernel.function}, RUNTIME(cudaGetFuncBySymbol),
             kind("lookup").add("mangled", kernel.name), &kernel.function, kernel.stub);
    by_symbol_calls_.launch_each_way(kernel);
  }

  // Two kernels on one stream, and one on a second stream that joins through events.
  void capture() {
    graphs_.push_back(capture_graph(capture_stream_, [this] {
      exported_.launch(capture_stream_);
      record(fork_, capture_stream_);
      make_wait(joining_stream_, fork_);
      local_.launch(joining_stream_);
      record(fork_, joining_stream_);
      make_wait(capture_stream_, fork_);
      exported_.launch(capture_stream_);
      if (number_setting("JOB_GRAPHS"))
        move_memory(capture_stream_);
    }));
  }

  void move_memory(cudaStream_t stream) {
    clear_async(own_memory_, 7000, stream);
    copy_async(own_memory_, pinned_, 8000, cudaMemcpyHostToDevice, stream);
    call(RUNTIME(cudaMemcpyAsync), copying("PtoP", 9000, stream), peer_memory_, own_memory_, 9000,
         cudaMemcpyDefault, stream);
  }

  static void *allocate_on_peer(size_t bytes) {
    call(RUNTIME(cudaSetDevice), kind("other"), number_setting("JOB_DEVICE") ^ 1);
    void *address = allocate_device(bytes);
    use_own_device();
    return address;
  }

  Kernel exported_ = Kernel::from_stub(
      at::native::vectorized_elementwise_kernel<8, at::native::GeluFunctor<float>>, {100, 2, 3},
      {64, 2, 4}, 200);
  Kernel by_symbol_ = Kernel::from_stub(at::native::cunn_SoftMaxForward<4, float>, 48, 512, 100);
  Kernel local_ = Kernel::from_stub(ops::local_kernel, 12, 256, 100, "_ZN3ops12local_kernelEPfi");
  Kernel without_symbol_ =
      named_by("stub_without_symbol",
               Kernel::from_stub(stub_without_symbol, 13, 96, 100, "_Z13secret_kernelv"));
  Kernel by_handle_ =
      named_by("cuda13_handle", Kernel::from_stub(ops::cuda13_kernel, 14, 160, 100));
  std::vector<Kernel> looked_up_;
  std::vector<cudaGraphExec_t> graphs_;

  cudaStream_t runtime_stream_ = create_stream();
  cudaStream_t capture_stream_ = create_stream();
  cudaStream_t joining_stream_ = create_stream();
  cudaEvent_t fork_ = create_event();
  void *pinned_ = allocate_pinned(1 << 16);
  void *own_memory_ = allocate_device(1 << 16);
  void *peer_memory_ = allocate_on_peer(1 << 16);
  DriverCalls plain_calls_{create_stream(), false};
  DriverCalls per_thread_calls_{nullptr, true};
  DriverCalls by_symbol_calls_{runtime_stream_, false};
  Worker long_lived_{"long_lived"};
};

} // namespace

std::unique_ptr<Workload> make_cuda_workload() { return std::make_unique<CudaCalls>(); }
