// A named thread that runs one task at a time.
#pragma once

#include "call_log.h"

#include <condition_variable>
#include <functional>
#include <mutex>
#include <sys/prctl.h>
#include <thread>

class Worker {
public:
  explicit Worker(const char *name) : thread_(&Worker::serve, this, name) { wait(); }

  ~Worker() {
    start([this] { quit_ = true; });
    thread_.join();
  }

  void start(std::function<void()> task) {
    std::lock_guard lock(mutex_);
    task_ = std::move(task);
    changed_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !task_; });
  }

private:
  void serve(const char *name) {
    prctl(PR_SET_NAME, name);
    std::unique_lock lock(mutex_);
    while (!quit_) {
      changed_.wait(lock, [this] { return bool(task_); });
      task_();
      task_ = nullptr;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> task_ = use_own_device;
  bool quit_ = false;
  std::thread thread_;
};
