// What the simulator and the jobs need from their process: settings, clocks and a way to give up.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <unistd.h>

[[noreturn]] inline void die(const std::string &message) {
  fprintf(stderr, "pid %d: %s\n", getpid(), message.c_str());
  _exit(1);
}

inline std::string text_setting(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

inline long number_setting(const char *name, long fallback = 0) {
  const char *value = getenv(name);
  return value ? atol(value) : fallback;
}

// Whether the job is a real framework, which knows nothing of the simulator.
inline bool runs_framework() {
  static const bool set = number_setting("SIM_FRAMEWORK");
  return set;
}

inline int64_t clock_ns(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline int64_t unix_ns() { return clock_ns(CLOCK_REALTIME); }

inline void sleep_us(int64_t microseconds) {
  timespec left{microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
  while (microseconds > 0 && nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
}
