// An NCCL kernel waits for its peers, and then runs for SIM_COLLECTIVE_US.
#include "nccl_kernel.h"

#include "nccl_layout.h"
#include "nccl_network.h"

#include <cstring>

namespace {

int64_t collective_us() {
  static const int64_t microseconds = number_setting("SIM_COLLECTIVE_US");
  return microseconds;
}

void run_within_node(Communicator &comm, const NcclWork &work) {
  comm.arrivals.changed.wait_until([&] { return comm.peers_arrived(work); });
  sleep_us(collective_us());
}

void run_over_network(Communicator &comm, const NcclWork &work, NetworkTraffic &traffic) {
  auto advance_until = [&](auto done) {
    for (traffic.advance(); !done(); traffic.advance())
      sleep_us(network_poll_us);
  };
  advance_until([&] { return comm.peers_arrived(work); });
  int64_t end = unix_ns() + collective_us() * 1000;
  advance_until([&] { return unix_ns() >= end; });
  traffic.finish();
}

// PyTorch gathers a few numbers from every rank, and gives up unless they agree. So a small
// AllGather acts as if each rank had sent what this one did. Like a copy, it moves its bytes during
// the call.
void echo_all_gather(char *collective, int ranks) {
  constexpr size_t most_bytes_echoed = 1024;
  if (NCCL("ncclDevWorkColl.channelLo").number(collective) !=
      NCCL("ncclDevWorkColl.channelHi").number(collective))
    return;
  size_t bytes = NCCL("ncclDevWorkColl.cbd.countLo").number(collective);
  for (int rank = 0; rank < ranks && bytes <= most_bytes_echoed; rank++)
    memmove(NCCL("ncclDevWorkColl.recvbuff").pointer(collective) + rank * bytes,
            NCCL("ncclDevWorkColl.sendbuff").pointer(collective), bytes);
}

} // namespace

bool is_nccl_kernel(const std::string &name) {
  return name.find("ncclDevKernel_") != name.npos || name.find("ncclKernel_") != name.npos;
}

std::function<void(Fields &)> nccl_kernel(const KernelLaunch &launch) {
  NcclWork work = decode_nccl_work(launch);
  auto comm = find_communicator(work.device_comm);
  if (runs_framework() && comm && launch.function->name.find("AllGather") != std::string::npos)
    echo_all_gather(work.first_collective, comm->size);
  auto ops = comm ? find_proxy_ops(*comm, work) : std::vector<ProxyOp>();
  return [=](Fields &log) {
    for (auto [counter, value] : work.acknowledgements)
      *counter = value;
    if (!comm) // no peers are known
      return sleep_us(collective_us());

    comm->arrive(work);
    NetworkTraffic traffic(*comm, ops);
    if (traffic.total_slices() == 0)
      run_within_node(*comm, work);
    else
      run_over_network(*comm, work, traffic);
    log.add("comm", comm->label)
        .flag("has_collectives", work.has_collectives)
        .add("network_slices", traffic.total_slices());
  };
}
