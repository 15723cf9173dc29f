// bench [LIBCUDA] times loops of calls on one thread. With LIBCUDA it loads that driver; without,
// it loads NCCL on the simulator. It says "ready", and then answers each line
//
//   LOOP CALLS NANOSECONDS
//
// with "CALLS_MADE NS_PER_CALL". The loop ends at whichever of the two limits it reaches first.
#include "../../sim/common/process.h"
#include "all_reduce.h"

#include <dlfcn.h>
#include <iostream>
#include <optional>

// The least that a uprobe can cost is measured here: the kernel emulates a push.
extern "C" void bench_empty();
asm(R"(
  .pushsection .text
  .globl bench_empty
  .type bench_empty, @function
bench_empty:
  push %rbp
  pop %rbp
  ret
  .size bench_empty, . - bench_empty
  .popsection
)");

namespace {

struct Limits {
  int64_t calls, nanoseconds;
};

template <class Call, class Pause>
void time_loop(Limits limits, clockid_t clock, int64_t batch_size, Call call,
               Pause between_batches) {
  int64_t made = 0, spent = 0, start = clock_ns(CLOCK_MONOTONIC);
  do {
    int64_t batch = std::min(batch_size, limits.calls - made), before = clock_ns(clock);
    for (int64_t i = 0; i < batch; i++)
      call();
    spent += clock_ns(clock) - before;
    made += batch;
    between_batches();
  } while (made < limits.calls && clock_ns(CLOCK_MONOTONIC) - start < limits.nanoseconds);
  std::cout << made << ' ' << double(spent) / made << std::endl;
}

template <class Call> void time_by_wall_clock(Limits limits, Call call) {
  time_loop(limits, CLOCK_MONOTONIC, 1024, call, [] {});
}

auto load_launch(const char *path) {
  void *driver = dlopen(path, RTLD_NOW);
  void *launch = driver ? dlsym(driver, "cuLaunchKernel") : nullptr;
  if (!launch)
    die(dlerror());
  return reinterpret_cast<decltype(&cuLaunchKernel)>(launch);
}

} // namespace

int main(int count, char **arguments) {
  auto launch = count > 1 ? load_launch(arguments[1]) : nullptr;
  std::optional<AllReduce> all_reduce;
  if (!launch)
    all_reduce.emplace();
  std::cout << "ready" << std::endl;

  // An uninitialised driver returns an error before it looks at the handle.
  static char function;
  std::string loop;
  for (Limits limits; std::cin >> loop >> limits.calls >> limits.nanoseconds;) {
    if (loop == "empty")
      time_by_wall_clock(limits, bench_empty);
    else if (loop == "launch" && launch)
      time_by_wall_clock(limits, [&] {
        launch(reinterpret_cast<CUfunction>(&function), 128, 1, 1, 256, 1, 1, 0, nullptr, nullptr,
               nullptr);
      });
    else if (loop == "allreduce" && all_reduce)
      time_loop(
          limits, CLOCK_THREAD_CPUTIME_ID, 32, [&] { all_reduce->enqueue(); },
          [&] { all_reduce->wait(); });
    else
      die("this process cannot run the loop " + loop);
  }
  _exit(0);
}
