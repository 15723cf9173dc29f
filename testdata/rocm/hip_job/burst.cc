// One thread that launches as fast as it can, and only then waits.
#include "calls.h"

namespace {

class Burst : public Workload {
  void step(bool warming_up) override {
    for (long number = 0, all = launches_per_step(warming_up); number < all; number++)
      launch_numbered(number, stream_);
    wait_for(stream_);
  }

  hipStream_t stream_ = create_stream();
};

WORKLOAD("burst", Burst);

} // namespace
