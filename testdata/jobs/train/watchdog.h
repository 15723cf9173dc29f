// Polls each collective's event until it has happened, like PyTorch's watchdog but ten times as
// often, so that a run of a few steps sees it.
#pragma once

#include "runtime_calls.h"
#include "worker.h"

#include <atomic>
#include <vector>

class Watchdog {
public:
  Watchdog() {
    thread_.start([this] { poll(); });
  }

  ~Watchdog() {
    quit_ = true;
    thread_.wait();
  }

  // Takes the event over, and destroys it in the end.
  void watch(cudaEvent_t event) {
    std::lock_guard lock(mutex_);
    pending_.push_back(event);
  }

  void wait_until_idle() {
    std::unique_lock lock(mutex_);
    polled_.wait(lock, [this] { return pending_.empty(); });
  }

private:
  void poll() {
    for (; !quit_; sleep_us(10'000)) {
      std::lock_guard lock(mutex_);
      std::erase_if(pending_, [](cudaEvent_t event) {
        if (!has_happened(event))
          return false;
        destroy_event(event);
        return true;
      });
      polled_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable polled_;
  std::vector<cudaEvent_t> pending_;
  std::atomic<bool> quit_ = false;
  Worker thread_{"pt_nccl_watchdg"};
};
