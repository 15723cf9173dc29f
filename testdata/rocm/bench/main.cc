// Times loops of calls on one thread, for testbed.Bench. It says "ready", and then answers each
// line
//
//   LOOP CALLS NANOSECONDS
//
// with "CALLS_MADE NS_PER_CALL". Time is the thread's own, without its waits for the emulator.
#include "../hip_job/kernels.h"
#include "../hsa_job/system.h"

// The least that a uprobe can cost is measured here: the kernel emulates a push.
extern "C" [[gnu::naked, gnu::noipa]] void bench_empty() { asm("push %rbp; pop %rbp; ret"); }

namespace {

constexpr int64_t batch_size = 1000;

struct Limits {
  int64_t calls, nanoseconds;
};

template <class Call, class Wait> void time_loop(Limits limits, Call call, Wait wait) {
  int64_t made = 0, spent = 0, start = boot_ns();
  do {
    int64_t batch = std::min(batch_size, limits.calls - made);
    int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int64_t i = 0; i < batch; i++)
      call();
    spent += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    made += batch;
    wait();
  } while (made < limits.calls && boot_ns() - start < limits.nanoseconds);
  gate_say((std::to_string(made) + " " + std::to_string(double(spent) / made)).c_str());
}

// One packet and one doorbell for each kernel, as HIP sends them.
class Dispatcher {
public:
  Dispatcher() {
    const Agent &gpu = hsa_system().gpus[0];
    CHECK(hsa_queue_create, gpu.handle, 4096, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX,
          UINT32_MAX, &queue_);
    packet_.header = HSA_PACKET_TYPE_INVALID;
    packet_.setup = 1; // dimensions
    packet_.workgroup_size_x = packet_.grid_size_x = 64;
    packet_.workgroup_size_y = packet_.grid_size_y = 1;
    packet_.workgroup_size_z = packet_.grid_size_z = 1;
    packet_.kernel_object = gpu.kernels[0].object;
  }

  void dispatch() {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
    auto &slot =
        static_cast<hsa_kernel_dispatch_packet_t *>(queue_->base_address)[index % queue_->size];
    slot = packet_;
    __atomic_store_n(&slot.header, HSA_PACKET_TYPE_KERNEL_DISPATCH, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue_->doorbell_signal, index);
  }

  void wait() {
    while (hsa_queue_load_read_index_scacquire(queue_) < hsa_queue_load_write_index_relaxed(queue_))
      sleep_us(100);
  }

private:
  hsa_queue_t *queue_;
  hsa_kernel_dispatch_packet_t packet_{};
};

void launch(hipStream_t stream) {
  Work work = work_of(0);
  float *data = nullptr;
  void *arguments[] = {&work, &data};
  CHECK(hipLaunchKernel, kernels().embedding, 1, 64, arguments, 0, stream);
}

} // namespace

int main() {
  hipStream_t stream;
  CHECK(hipStreamCreate, &stream);
  launch(stream);
  Dispatcher dispatcher;
  gate_say("ready");

  char name[32];
  for (Limits limits; scanf("%31s %ld %ld", name, &limits.calls, &limits.nanoseconds) == 3;) {
    if (std::string_view loop = name; loop == "empty")
      time_loop(limits, bench_empty, [] {});
    else if (loop == "dispatch")
      time_loop(limits, [&] { dispatcher.dispatch(); }, [&] { dispatcher.wait(); });
    else if (loop == "hip-launch")
      time_loop(limits, [&] { launch(stream); }, [&] { CHECK(hipStreamSynchronize, stream); });
    else
      die("unknown loop " + std::string(loop));
  }
  _exit(0);
}
