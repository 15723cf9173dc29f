// An NCCL kernel waits for its peers, and then runs for SIM_COLLECTIVE_US or its communicator's
// time.
#include "nccl_kernel.h"

#include "device.h"
#include "nccl_channels.h"
#include "nccl_layout.h"
#include "nccl_network.h"

#include <cstring>

namespace {

int64_t collective_ns(const Communicator *comm) {
  static const int64_t default_us = number_setting("SIM_COLLECTIVE_US");
  return 1000 * (comm && comm->collective_us >= 0 ? comm->collective_us : default_us);
}

// A sleep takes several microseconds at the least, so shorter waits spin.
void wait_until(int64_t time) {
  constexpr int64_t longest_spin_us = 5;
  for (int64_t left; (left = time - unix_ns()) > 0;)
    if (left / 1000 > longest_spin_us)
      sleep_us(left / 1000);
}

void run_to_end(ChannelRun &channels, int64_t duration) {
  channels.peers_arrived();
  int64_t end = unix_ns() + duration;
  channels.finish(wait_until);
  wait_until(end);
}

void run_over_network(Communicator &comm, const NcclWork &work, NetworkTraffic &traffic,
                      ChannelRun &channels, int64_t duration) {
  auto advance_while = [&](auto waiting) {
    for (traffic.advance(); waiting(); traffic.advance())
      sleep_us(network_poll_us);
  };
  auto advance_until = [&](int64_t time) { advance_while([=] { return unix_ns() < time; }); };
  advance_while([&] { return !comm.peers_arrived(work); });
  channels.peers_arrived();
  int64_t end = unix_ns() + duration;
  channels.run_all_but_last_stops(advance_until);
  advance_until(end);
  traffic.finish();
  channels.delay_last_stops(unix_ns() - end);
  channels.finish(wait_until);
}

void run_with_peers(Communicator &comm, const NcclWork &work, const std::vector<ProxyOp> &ops,
                    ChannelRun &channels, int64_t duration, Fields &log) {
  comm.arrive(work);
  NetworkTraffic traffic(comm, ops);
  if (traffic.total_slices() == 0) {
    comm.arrivals.changed.wait_until([&] { return comm.peers_arrived(work); });
    run_to_end(channels, duration);
  } else {
    run_over_network(comm, work, traffic, channels, duration);
  }
  log.add("comm", comm.label)
      .flag("has_collectives", work.has_collectives)
      .add("network_slices", traffic.total_slices());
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
  auto arguments = std::make_shared<NcclArguments>(launch);
  auto comm = find_communicator(arguments->device_comm);
  if (runs_framework() && comm && launch.function->name.find("AllGather") != std::string::npos)
    echo_all_gather(arguments->decode().first_collective, comm->size);
  auto ops = comm ? find_proxy_ops(*comm, *arguments) : std::vector<ProxyOp>();
  int64_t duration = collective_ns(comm.get());
  return [=, device = current_device()](Fields &log) {
    NcclWork work = arguments->decode();
    for (auto [counter, value] : work.acknowledgements)
      *counter = value;
    ChannelRun channels(work, arguments->device_comm, device, comm ? comm->kernels++ : 0, duration);
    channels.start(wait_until);
    if (comm)
      run_with_peers(*comm, work, ops, channels, duration, log);
    else // no peers are known
      run_to_end(channels, duration);
    if (keeps_truth())
      channels.log_tasks(log);
  };
}
