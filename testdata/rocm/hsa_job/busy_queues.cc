// 32 queues, half on each GPU, which one thread keeps supplied with kernels.
#include "queue.h"

#include <list>

namespace {

class BusyQueues : public Workload {
public:
  BusyQueues() {
    for (int number = 0; number < 32; number++)
      queues_.emplace_back(number % 2, 64);
  }

private:
  void step(bool warming_up) override {
    for (long left = launches_per_step(warming_up); left > 0; left--)
      for (Queue &queue : queues_)
        queue.dispatch(kernel_us());
    for (Queue &queue : queues_)
      queue.drain();
  }

  std::list<Queue> queues_;
};

WORKLOAD("busy-queues", BusyQueues);

} // namespace
