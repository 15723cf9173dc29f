// What the Python job in testdata/parallel calls through ctypes. Its calls are in the truth log.
#include "../train/communicator.h"
#include "../train/gate.h"
#include "../train/host_stubs.h"
#include "../train/kernel.h"
#include "../train/nvtx.h"
#include "migration.h"

#include <vector>

namespace {

using Half = c10::BFloat16;

std::map<std::string, Kernel> model_kernels() {
  using Attention = flash::Traits<128, 128, 64, Half>;
  using ForwardGemm = cutlass::cutlass_80_tensorop_bf16_s16816gemm_256x128_64x3_tn_align8;
  using BackwardGemm = cutlass::cutlass_80_tensorop_bf16_s16816gemm_128x256_64x3_nt_align8;
  using Adam = at::native::FusedAdamMathFunctor<float, 4>;
  auto kernel = [](auto *stub, dim3 grid) { return Kernel::from_stub(stub, grid, 256, 0); };
  return {
      {"norm", kernel(at::native::vectorized_layer_norm_kernel<Half, float>, 8192)},
      {"attention", kernel(flash::flash_fwd_kernel<Attention, true>, {16, 4, 8})},
      {"gemm", kernel(cutlass::Kernel2<ForwardGemm>, {256, 4})},
      {"gemm_backward", kernel(cutlass::Kernel2<BackwardGemm>, {128, 8})},
      {"attention_backward", kernel(flash::flash_bwd_kernel<Attention, true>, {16, 4, 8})},
      {"adam", kernel(at::native::multi_tensor_apply_kernel<Adam>, 320)},
  };
}

Gate &gate() {
  static Gate &gate = Gate::in(text_setting("SIM_DIR"));
  return gate;
}

std::vector<std::unique_ptr<Range>> open_ranges;

} // namespace

extern "C" {

void wait_until_open() { gate().wait_until_open(); }

int may_begin(int step) { return gate().may_begin(step); }

void wait_for_quit() { gate().wait_for_quit(); }

void set_device() { use_own_device(); }

void enter_step(int step) { set_step(step); }

void push_range(const char *name) { open_ranges.push_back(std::make_unique<Range>(name)); }

void pop_range() { open_ranges.pop_back(); }

cudaStream_t new_stream() { return create_stream(); }

cudaEvent_t new_event() { return create_event(); }

void record_event(cudaEvent_t event, cudaStream_t stream) { record(event, stream); }

void wait_event(cudaStream_t stream, cudaEvent_t event) { make_wait(stream, event); }

void synchronize_event(cudaEvent_t event) {
  call(RUNTIME(cudaEventSynchronize), kind("wait").handle("event", event), event);
}

// The calls of PyTorch's Tensor.item.
void item(cudaStream_t stream) {
  static float value;
  static void *const on_device = allocate_device(sizeof value);
  copy_async(&value, on_device, sizeof value, cudaMemcpyDeviceToHost, stream);
  synchronize(stream);
}

void launch(const char *name, uint32_t microseconds, cudaStream_t stream) {
  static const auto kernels = model_kernels();
  Kernel kernel = kernels.at(name);
  kernel.microseconds = microseconds;
  kernel.launch(stream);
}

void fault_in_next_kernel() { simulator().stall_next_kernel(migrate_pages); }

Communicator *new_communicator(const char *label, const char *name, int rank, int size) {
  return new Communicator(label, name, rank, size);
}

void destroy_communicator(Communicator *comm) { delete comm; }

void set_collective_time(Communicator *comm, int64_t microseconds) {
  comm->set_kernel_time(microseconds);
}

void all_reduce(Communicator *comm, size_t count, cudaStream_t stream) {
  comm->all_reduce({count, ncclBfloat16, stream});
}

void all_gather(Communicator *comm, size_t count, cudaStream_t stream) {
  comm->exchange(NCCL(ncclAllGather), "AllGather", {count, ncclBfloat16, stream});
}
}
