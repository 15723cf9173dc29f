// bench [LIBCUDA] times loops of calls on one thread. With LIBCUDA it loads that driver; without,
// it loads NCCL on the simulator. It says "ready", and then answers each line
//
//   LOOP CALLS NANOSECONDS
//
// with "CALLS_MADE NS_PER_CALL". The loop ends at whichever of the two limits it reaches first.
// The loop "stall" gives the time of its longest call in place of the mean.
#include "../../sim/common/process.h"
#include "all_reduce.h"
#include "kernel.h"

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

struct Total {
  int64_t calls = 0, nanoseconds = 0;
};

// The stream, if there is one, is held during each batch and drained after it.
template <class Call>
Total time_loop(Limits limits, clockid_t clock, HeldStream *stream, Call call) {
  const int64_t batch_size = stream ? 32 : 1024, start = clock_ns(CLOCK_MONOTONIC);
  Total total;
  do {
    if (stream)
      stream->hold();
    int64_t batch = std::min(batch_size, limits.calls - total.calls), before = clock_ns(clock);
    for (int64_t i = 0; i < batch; i++)
      call();
    total.nanoseconds += clock_ns(clock) - before;
    total.calls += batch;
    if (stream)
      stream->drain();
  } while (total.calls < limits.calls && clock_ns(CLOCK_MONOTONIC) - start < limits.nanoseconds);
  return total;
}

void answer(int64_t calls, double nanoseconds) {
  std::cout << calls << ' ' << nanoseconds << std::endl;
}

template <class Call> void time_by_wall_clock(Limits limits, Call call) {
  Total total = time_loop(limits, CLOCK_MONOTONIC, nullptr, call);
  answer(total.calls, double(total.nanoseconds) / total.calls);
}

template <class Call> void time_by_cpu_clock(Limits limits, HeldStream &stream, Call call) {
  Total total = time_loop(limits, CLOCK_THREAD_CPUTIME_ID, &stream, call);
  answer(total.calls, double(total.nanoseconds) / total.calls);
}

void find_stall(Limits limits, AllReduce &all_reduce) {
  int64_t longest = 0;
  Total total = time_loop(limits, CLOCK_MONOTONIC, &all_reduce.stream(), [&] {
    int64_t before = clock_ns(CLOCK_MONOTONIC);
    all_reduce.enqueue();
    longest = std::max(longest, clock_ns(CLOCK_MONOTONIC) - before);
  });
  answer(total.calls, longest);
}

// It goes by the CPU clock, so that time in which another process has the core is added.
void work(int64_t nanoseconds) {
  for (int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
       clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
  }
}

void time_steps(Limits limits, AllReduce &all_reduce, Kernel &kernel) {
  Total total = time_loop(limits, CLOCK_MONOTONIC, &all_reduce.stream(), [&] {
    for (int i = 0; i < 25; i++) {
      work(197'000);
      kernel.launch();
    }
    all_reduce.enqueue();
  });
  answer(total.calls, double(total.nanoseconds) / total.calls);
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
  std::optional<Kernel> kernel;
  if (!launch)
    kernel.emplace(all_reduce.emplace().stream().handle());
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
      time_by_cpu_clock(limits, all_reduce->stream(), [&] { all_reduce->enqueue(); });
    else if (loop == "kernel" && all_reduce)
      time_by_cpu_clock(limits, all_reduce->stream(), [&] { kernel->launch(); });
    else if (loop == "step" && all_reduce)
      time_steps(limits, *all_reduce, *kernel);
    else if (loop == "stall" && all_reduce)
      find_stall(limits, *all_reduce);
    else
      die("this process cannot run the loop " + loop);
  }
  _exit(0);
}
