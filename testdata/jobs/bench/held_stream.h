// A stream that runs nothing until it is drained. A simulated stream is a thread, and waking it for
// each call costs more than the call, and more often the slower the caller is. A GPU needs no
// waking.
#pragma once

#include "../../sim/common/process.h"
#include "../common/libraries.h"

#include <semaphore.h>

inline void check(int error, const char *what) {
  if (error)
    die(std::string(what) + " failed with " + std::to_string(error));
}

class HeldStream {
public:
  explicit HeldStream(int device) {
    check(RUNTIME(cudaSetDevice).function(device), "cudaSetDevice");
    check(RUNTIME(cudaStreamCreateWithFlags).function(&stream_, cudaStreamNonBlocking),
          "cudaStreamCreateWithFlags");
    sem_init(&held_, 0, 0);
    sem_init(&released_, 0, 0);
  }

  cudaStream_t handle() const { return stream_; }

  void hold() {
    auto block = [](void *data) {
      auto *self = static_cast<HeldStream *>(data);
      sem_post(&self->held_);
      take(self->released_);
    };
    check(RUNTIME(cudaLaunchHostFunc).function(stream_, block, this), "cudaLaunchHostFunc");
    take(held_);
  }

  void drain() {
    sem_post(&released_);
    check(RUNTIME(cudaDeviceSynchronize).function(), "cudaDeviceSynchronize");
  }

private:
  static void take(sem_t &semaphore) {
    while (sem_wait(&semaphore) != 0) {
    }
  }

  cudaStream_t stream_;
  sem_t held_, released_;
};
