// Queues that are created and destroyed within a step. They change GPU, and reuse addresses.
#include "queue.h"

namespace {

class ShortQueues : public Workload {
  void step(bool) override {
    for (int number = 0; number < 6; number++) {
      Queue queue(number % 2, 64);
      for (int left = 10; left > 0; left--)
        queue.dispatch(300);
      queue.drain();
    }
  }
};

WORKLOAD("short-queues", ShortQueues);

} // namespace
