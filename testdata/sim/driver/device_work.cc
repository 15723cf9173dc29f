#include "device_work.h"

#include <atomic>

static std::atomic<int> current_step = -1;

void set_current_step(int step) { current_step = step; }

Submission device_work(Fields description, std::function<void(Fields &)> run) {
  return
      [description = std::move(description), run = std::move(run)](Stream &stream, bool replayed) {
        stream.enqueue([fields = description, run, replayed, handle = stream.handle(),
                        step = current_step.load(), submitted = unix_ns()]() mutable {
          int64_t start = unix_ns();
          run(fields);
          int64_t end = unix_ns();
          log_truth("device", fields.handle("stream", handle)
                                  .add("step", step)
                                  .flag("replayed", replayed)
                                  .add("submit_ns", submitted)
                                  .add("start_ns", start)
                                  .add("end_ns", end));
        });
      };
}
