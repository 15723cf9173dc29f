// The commands that the launcher passes on to its ranks.
#pragma once

#include "../../sim/common/shared_file.h"

class Gate {
public:
  static Gate &in(const std::string &dir) { return map_shared<Gate>(dir + "/gate"); }

  void open() { raise(open_); }

  void stop() { steps_begun_ |= stopped; }

  void quit() { raise(quit_); }

  void wait_until_open() {
    changed_.wait_until([this] { return open_.load(); });
  }

  void wait_for_quit() {
    changed_.wait_until([this] { return quit_.load(); });
  }

  // All ranks get the same answer: a step that one has begun, the others must finish with it.
  bool may_begin(uint32_t step) {
    uint32_t seen = steps_begun_;
    while (!(seen & stopped) && seen <= step)
      if (steps_begun_.compare_exchange_weak(seen, step + 1))
        return true;
    return step < (seen & ~stopped);
  }

private:
  static constexpr uint32_t stopped = 1u << 31;

  void raise(std::atomic<bool> &flag) {
    flag = true;
    changed_.ring();
  }

  Bell changed_;
  std::atomic<bool> open_, quit_;
  std::atomic<uint32_t> steps_begun_;
};
