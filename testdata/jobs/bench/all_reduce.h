// All-reduces on a communicator of two. NCCL plans no kernel for one rank alone, so a child process
// is the peer. It connects and then sleeps: the simulator is not told about the communicator, so
// kernels do not wait for it.
#pragma once

#include "../common/nccl_abi.h"
#include "held_stream.h"

#include <csignal>
#include <optional>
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
    check(all_reduce_(buffer_, buffer_, count, ncclFloat32, ncclSum, comm_, stream_->handle()),
          "ncclAllReduce");
  }

  HeldStream &stream() { return *stream_; }

private:
  static constexpr size_t count = 1 << 20;

  void connect(ncclUniqueId id, int rank) {
    stream_.emplace(rank);
    check(RUNTIME(cudaMalloc).function(&buffer_, count * sizeof(float)), "cudaMalloc");
    check(NCCL(ncclCommInitRank).function(&comm_, 2, id, rank), "ncclCommInitRank");
    all_reduce_ = NCCL(ncclAllReduce).function;
    enqueue(); // whatever NCCL sets up on first use needs the peer
    check(RUNTIME(cudaDeviceSynchronize).function(), "cudaDeviceSynchronize");
  }

  NcclReduction *all_reduce_;
  ncclComm_t comm_;
  std::optional<HeldStream> stream_; // made after the fork
  void *buffer_;
};
