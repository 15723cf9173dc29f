// State that several processes share through a file.
#pragma once

#include "process.h"

#include <atomic>
#include <climits>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// Maps the file as a State. Whoever comes first creates it, filled with zeros.
template <class State> State &map_shared(const std::string &path) {
  int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
  if (file < 0 || ftruncate(file, sizeof(State)) != 0)
    die("cannot create " + path);
  void *state = mmap(nullptr, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (state == MAP_FAILED)
    die("cannot map " + path);
  close(file);
  return *static_cast<State *>(state);
}

// Lets processes sleep until shared state changes. Ring it after every change.
class Bell {
public:
  void ring() {
    rings_++;
    syscall(SYS_futex, &rings_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }

  template <class Condition> void wait_until(Condition holds) {
    for (uint32_t seen = rings_; !holds(); seen = rings_)
      syscall(SYS_futex, &rings_, FUTEX_WAIT, seen, nullptr, nullptr, 0);
  }

private:
  std::atomic<uint32_t> rings_;
};
