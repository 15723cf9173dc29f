// All-reduces on a communicator of two. NCCL plans no kernel for one rank alone, so a child process
// is the peer. It connects and then sleeps: the simulator is not told about the communicator, so
// kernels do not wait for it.
#pragma once

#include "../../sim/common/process.h"
#include "../common/libraries.h"
#include "../common/nccl_abi.h"

#include <csignal>
#include <semaphore.h>
#include <sys/prctl.h>

class AllReduce {
public:
  AllReduce() {
    int id_pipe[2];
    check(pipe(id_pipe), "pipe");
    bool is_peer = fork() == 0;
    ncclUniqueId id;
    if (is_peer) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      close(id_pipe[1]);
      check(read(id_pipe[0], &id, sizeof id) != sizeof id, "reading the id");
    } else {
      check(NCCL(ncclGetUniqueId).function(&id), "ncclGetUniqueId");
      check(write(id_pipe[1], &id, sizeof id) != sizeof id, "writing the id");
    }
    connect(id, is_peer);
    while (is_peer)
      pause();
  }

  void enqueue() {
    check(all_reduce_(buffer_, buffer_, count, ncclFloat32, ncclSum, comm_, stream_),
          "ncclAllReduce");
  }

  void wait() {
    sem_post(&released_);
    check(RUNTIME(cudaDeviceSynchronize).function(), "cudaDeviceSynchronize");
    hold();
  }

private:
  static constexpr size_t count = 1 << 20;

  static void check(int error, const char *what) {
    if (error)
      die(std::string(what) + " failed with " + std::to_string(error));
  }

  // Keeps the stream busy until wait. A simulated stream is a thread, and waking it for each call
  // costs more than the call, and more often the slower the caller is. A GPU needs no waking.
  void hold() {
    auto block = [](void *data) {
      auto *self = static_cast<AllReduce *>(data);
      sem_post(&self->held_);
      sem_wait(&self->released_);
    };
    check(RUNTIME(cudaLaunchHostFunc).function(stream_, block, this), "cudaLaunchHostFunc");
    sem_wait(&held_);
  }

  void connect(ncclUniqueId id, int rank) {
    check(RUNTIME(cudaSetDevice).function(rank), "cudaSetDevice");
    check(RUNTIME(cudaStreamCreateWithFlags).function(&stream_, cudaStreamNonBlocking),
          "cudaStreamCreateWithFlags");
    check(RUNTIME(cudaMalloc).function(&buffer_, count * sizeof(float)), "cudaMalloc");
    check(NCCL(ncclCommInitRank).function(&comm_, 2, id, rank), "ncclCommInitRank");
    all_reduce_ = NCCL(ncclAllReduce).function;
    sem_init(&held_, 0, 0);
    sem_init(&released_, 0, 0);
    hold();
    enqueue(); // whatever NCCL sets up on first use needs the peer
    wait();
  }

  NcclReduction *all_reduce_;
  ncclComm_t comm_;
  cudaStream_t stream_;
  void *buffer_;
  sem_t held_, released_;
};
