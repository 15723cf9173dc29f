// Eight threads that launch at once. A launch's grid.y is its thread's number, from 1.
#include "calls.h"

#include <barrier>
#include <thread>
#include <vector>

namespace {

class Threads : public Workload {
public:
  // HIP spreads a GPU's streams over four queues, so threads share queues in either case.
  explicit Threads(bool share_a_stream = false) {
    use_gpu(0);
    for (int i = 0; i < count; i++)
      streams_[i] = share_a_stream && i > 0 ? streams_[0] : create_stream();
  }

private:
  static constexpr int count = 8;

  void step(bool warming_up) override {
    std::barrier start(count);
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; i++)
      threads.emplace_back([&, i] {
        use_gpu(0);
        start.arrive_and_wait();
        for (long number = 0, all = launches_per_step(warming_up); number < all; number++)
          launch_numbered(number, streams_[i], i + 1);
        wait_for(streams_[i]);
      });
  }

  hipStream_t streams_[count];
};

struct SharedStream : Threads {
  SharedStream() : Threads(true) {}
};

WORKLOAD("threads", Threads);
WORKLOAD("shared-stream", SharedStream);

} // namespace
