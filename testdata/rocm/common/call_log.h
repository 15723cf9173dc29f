// Makes a call into HIP or ROCr, logs it once it has returned, and ends the job if it failed.
#pragma once

#include "truth_log.h"

#include <atomic>

inline std::atomic<int> current_step = -1; // -1 in set-up and tear-down
inline thread_local int current_gpu;
inline thread_local bool thread_is_capturing;

inline void require_success(const char *api, int result) {
  if (result != 0)
    die(std::string(api) + " returned " + std::to_string(result));
}

// Does something, and returns its Record for the caller to add to and log.
template <class Action> Record timed_action(const char *kind, const char *api, Action action) {
  static thread_local const int tid = gettid();
  int64_t before = boot_ns();
  action();
  int64_t after = boot_ns();
  Record record("call");
  record.add("api", api).add("kind", kind).add("tid", tid).add("step", current_step.load());
  record.add("gpu", current_gpu).add("before_ns", before).add("after_ns", after);
  record.flag("captured", thread_is_capturing);
  return record;
}

// As in CALL("free", hipFree, address).address("address", address).log().
#define CALL(kind, function, ...)                                                                  \
  timed_action(kind, #function, [&] { CHECK(function, __VA_ARGS__); })

// For calls that no tracer is expected to show.
#define CHECK(function, ...) require_success(#function, function(__VA_ARGS__))
